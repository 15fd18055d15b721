// Preloaded into llama-server, stock or patched, this adds up the time of its sampling calls, in the
// file that SAMPLING_TIMER_FILE names. So neither side's source is changed to be measured.

#include <dlfcn.h>
#include <fcntl.h>
#include <llama.h>
#include <sys/mman.h>

#include <cstdlib>
#include <ctime>

struct common_sampler;
struct common_params_sampling;

namespace {

// tools/llama_server.py reads these.
struct Totals {
    uint64_t set_up_ns, sampling_ns, rows, rows_cut_by_backend;
};

Totals &totals() {
    static void *mapped = [] {
        const char *path = std::getenv("SAMPLING_TIMER_FILE");
        void *at = mmap(nullptr, sizeof(Totals), PROT_READ | PROT_WRITE, MAP_SHARED, path ? open(path, O_RDWR) : -1, 0);
        if (at == MAP_FAILED) std::abort();
        return at;
    }();
    return *static_cast<Totals *>(mapped);
}

// A thread's CPU clock needs a system call, which would weigh on calls this short.
uint64_t now_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return uint64_t(now.tv_sec) * 1000000000 + uint64_t(now.tv_nsec);
}

// Calls the function of llama.cpp's that `own` hides.
template <auto own, class... Arguments>
auto timed(uint64_t &total, Arguments &&...arguments) {
    static const auto hidden = [] {
        Dl_info symbol;
        dladdr(reinterpret_cast<void *>(own), &symbol);
        return reinterpret_cast<decltype(own)>(dlsym(RTLD_NEXT, symbol.dli_sname));
    }();
    struct Stopwatch {
        uint64_t &sum, start = now_ns();
        ~Stopwatch() { sum += now_ns() - start; }
    } stopwatch{total};
    return hidden(arguments...);
}

}  // namespace

common_sampler *common_sampler_init(const llama_model *model, common_params_sampling &params) {
    return timed<common_sampler_init>(totals().set_up_ns, model, params);
}

void common_sampler_reset(common_sampler *sampler) { timed<common_sampler_reset>(totals().set_up_ns, sampler); }

void common_sampler_accept(common_sampler *sampler, llama_token token, bool is_generated) {
    timed<common_sampler_accept>(is_generated ? totals().sampling_ns : totals().set_up_ns, sampler, token, is_generated);
}

llama_token common_sampler_sample(common_sampler *sampler, llama_context *context, int index, bool grammar_first) {
    // Waiting for the model is not sampling, and llama.cpp's own timer leaves it out too.
    llama_synchronize(context);
    llama_token token = timed<common_sampler_sample>(totals().sampling_ns, sampler, context, index, grammar_first);
    auto vocab = uint32_t(llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context))));
    totals().rows++;
    totals().rows_cut_by_backend +=
        llama_get_sampled_logits_ith(context, index) && llama_get_sampled_logits_count_ith(context, index) < vocab;
    return token;
}
