// The binding under -fno-exceptions. This build has no sanitizers, so it can load a GPU driver.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "../check.hpp"

#ifdef __cpp_exceptions
#error "compile this with -fno-exceptions"
#endif

using namespace test;

TEST(failures_are_values) {
    CHECK_FAILS(Decoder::create(Config().top_p(2)), CSX_INVALID_CONFIG, "top_p");
    auto second_is_zero = [](const csx_iterate &at, Span<float>) { return at.logits[1] == 0; };
    auto decoder = Decoder::create("regularizers: [kl, custom]", {{"custom", second_is_zero}});
    const float good[] = {-INFINITY, 0, 0}, bad[] = {0, 1};
    CHECK(decoder && decoder->sample(good, 1, 0).value() > 0);
    CHECK_FAILS(decoder->sample(bad, 1, 0), CSX_REGULARIZER_FAILED, "custom");
}

TEST(the_value_of_a_failure_aborts_with_its_message) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        Decoder::create("top_p: 2").value();
        std::_Exit(0);
    }
    close(ends[1]);
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    char message[600]{};
    CHECK(read(ends[0], message, sizeof message - 1) > 0 && std::string(message).find("composimplex: top_p") == 0);
}

TEST(the_gpu_is_named_and_used_or_else_refused) {
    Decoder decoder = decoder_of("best_of_k");
    const float row[] = {0, 1};
    Batch batch;
    auto solved = batch.add(decoder).backend(Backend::gpu).run(row, {});
    auto adapter = gpu_adapter();
    if (adapter) {
        CHECK(!adapter->empty() && solved && batch.results()[0].backend == CSX_BACKEND_GPU);
    } else {
        CHECK(adapter.status() == CSX_BACKEND_UNAVAILABLE && solved.status() == CSX_BACKEND_UNAVAILABLE);
    }
}

int main() { run_all(); }
