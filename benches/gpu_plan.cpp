// What a GPU plan costs whatever the GPU: dispatches, passes, bytes over the bus, and the host's time.
//
//     bench-gpu_plan [ROUNDS]
//
// Only the last figures need an adapter, and a software one will do. They are medians of ROUNDS calls.

#include "gpu_configs.hpp"
#include "harness.hpp"

using namespace bench;

namespace {

constexpr size_t MOST_ROWS = 64, BACKEND_ROWS = 16;

void print(const std::string &what, double value, int decimals, const char *target) {
    std::printf("| %-74s | %8.*f | %-13s |\n", what.c_str(), decimals, value, target);
    std::fflush(stdout);
}

// A seed and a step for each row.
struct Draws {
    explicit Draws(size_t rows) : seeds(rows), steps(rows) {
        for (size_t row = 0; row < rows; row++) seeds[row] = row;
    }
    std::vector<uint64_t> seeds, steps;
};

class Plan {
public:
    explicit Plan(const std::string &config, size_t rows = MOST_ROWS) : decoder_(decoder(config)), draws_(rows) {
        csx_gpu_options options{};
        options.struct_size = sizeof options, options.rows = rows, options.vocab = VOCAB;
        const csx_decoder *served = decoder_.get();
        csx_gpu_plan *made;
        check(csx_gpu_plan_new(&served, 1, &options, &made, &error));
        plan_.reset(made, csx_gpu_plan_free);
        described.struct_size = sizeof described;
        check(csx_gpu_plan_describe(made, &described, &error));
        for (size_t index = 0; index < described.buffer_count; index++)
            if (described.buffers[index].role == CSX_GPU_BUFFER_PARAMETERS) parameters_.resize(described.buffers[index].size);
    }

    // A dispatch with one workgroup a row works on a list or a grid. Any other goes over the row.
    size_t passes() const {
        auto is_pass = [](const csx_gpu_dispatch &dispatch) { return dispatch.groups > 1; };
        return size_t(std::count_if(described.dispatches, described.dispatches + described.dispatch_count, is_pass));
    }

    // Returns the bytes to upload.
    size_t write_next_step() {
        for (uint64_t &step : draws_.steps) step++;
        csx_settings settings{};
        settings.struct_size = sizeof settings, settings.decoder = decoder_.get();
        settings.seeds = draws_.seeds.data(), settings.steps = draws_.steps.data();
        csx_gpu_step step{sizeof step, described.rows, &settings, 0, 0};
        size_t size;
        check(csx_gpu_plan_write_step(plan_.get(), &step, parameters_.data(), parameters_.size(), &size, &error));
        return size;
    }

    csx_gpu_description described{};

private:
    Decoder decoder_;
    Draws draws_;
    std::shared_ptr<csx_gpu_plan> plan_;
    std::vector<uint8_t> parameters_;
};

void print_dispatches() {
    const NamedConfig short_lists[] = {{"greedy", "greedy"}, {"plain sampling", "{}"}, {"top-k 512", "top_k: 512"}, BEST_OF_K};
    for (auto [name, config] : short_lists)
        print(std::string("Dispatches: ") + name, double(Plan(config).described.dispatch_count), 0, "3");
    print("Dispatches: top-p alone", double(Plan("top_p: 0.95").described.dispatch_count), 0, "10");
    for (std::string steps : {"10", "1000"}) {
        Plan wide("{regularizers: [js, coverage], optimizer: {steps: " + steps + ", lr: 0.1, tol: 0}}");
        print("Passes over a wide row: JS + coverage, " + steps + " steps", double(wide.passes()), 0, "no growth");
    }
}

void print_steps(size_t rows) {
    constexpr size_t CALLS = 200;
    Plan plan(BEST_OF_K.config, rows);
    std::string of = std::string(": ") + BEST_OF_K.name + ", " + std::to_string(rows) + (rows == 1 ? " row" : " rows");
    print("Bytes up, a row" + of, double(plan.write_next_step()) / double(rows), 0, "under 512");
    print("Bytes down, a row" + of, double(plan.described.result_size), 0, "32");
    auto write = cold([&](size_t) {
        for (size_t call = 0; call < CALLS; call++) plan.write_next_step();
    });
    double took = measure({write}, 1, 41, Clock::own)[0].median;
    print("Microseconds to write a step, a row" + of, took / double(CALLS * rows), 2, "2");
}

void print_backend(size_t rounds) {
    auto batch = repeated(widened_rows(), BACKEND_ROWS), copied = repeated(batch, BACKEND_ROWS);
    Draws draws(BACKEND_ROWS);
    std::vector<csx_result> results(BACKEND_ROWS);
    auto copy = cold([&](size_t) { std::memcpy(copied[0], batch[0], BACKEND_ROWS * VOCAB * sizeof(float)); });
    double copy_took = 0;
    for (auto [name, config] : GPU_CONFIGS) {
        auto solver = decoder(config);
        BatchCall call(batch[0], BACKEND_ROWS, results.data());
        call.settings.decoder = solver.get(), call.settings.backend = CSX_BACKEND_GPU, call.settings.threads = 1;
        call.settings.seeds = draws.seeds.data(), call.settings.steps = draws.steps.data();
        // Each untimed first lap pays for the pipelines and buffers. The thread's own clock leaves out its waits.
        auto timings = measure({copy, cold([&](size_t) { call.run(); })}, 1, rounds, Clock::own);
        for (const csx_result &result : results)
            if (result.backend != CSX_BACKEND_GPU) fail(std::string("a row was left to the CPU under ") + name);
        copy_took = timings[0].median;
        print(std::string("The calling thread, in copies: ") + name, timings[1].median / copy_took, 1, "4");
    }
    const char *adapter;
    check(csx_gpu_adapter(&adapter, &error));
    std::printf("\nThe calling thread's own time is for a token from each of %zu rows under `backend: gpu`, on %s.\n"
                "One plain copy of that batch took %.0f microseconds.\n", BACKEND_ROWS, adapter, copy_took);
}

}  // namespace

int main(int argc, char **argv) {
    int rounds = argc > 1 ? std::atoi(argv[1]) : 7;
    if (rounds < 1) fail("usage: bench-gpu_plan [ROUNDS]");
    std::printf("Rows of %zu logits in f32, with no mask or edits.\n\n", VOCAB);
    std::printf("| %-74s | Measured | Target        |\n|%s|---------:|---------------|\n", "", std::string(76, '-').c_str());
    print_dispatches();
    print_steps(1);
    print_steps(MOST_ROWS);
    print_backend(size_t(rounds));
}
