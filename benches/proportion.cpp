// Whether costs follow the job: each line sets an awkward call beside one that asks for the same work.

#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "harness.hpp"

using namespace bench;

namespace {

void line(const std::string &name, double value, double baseline, const char *target) {
    std::printf("| %-66s | %9.1f | %9.1f | %6.2f | %6s |\n", name.c_str(), value, baseline, value / baseline, target);
}

void compare(const std::string &name, const Case &awkward, const Case &baseline, size_t rows, size_t rounds,
             const char *target) {
    auto times = measure({awkward, baseline}, rows, rounds);
    line(name, times[0].median, times[1].median, target);
}

void memory_line(const std::string &name, double megabytes, const char *target) {
    std::printf("| %-66s | %6.1f MB | %9s | %6s | %6s |\n", name.c_str(), megabytes, "", "", target);
}

// A field of /proc/self/status.
double megabytes(const std::string &field) {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;)
        if (double kibibytes; word == field + ":" && status >> kibibytes) return kibibytes * 1024 / 1e6;
    fail("/proc/self/status has no " + field);
}

// Memory that an earlier measurement left with the allocator would hide the next one's.
void in_new_process(const std::function<void()> &report) {
    std::fflush(stdout);
    pid_t child = fork();
    if (child == 0) report(), std::fflush(stdout), _exit(0);
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) fail("a measurement failed");
}

Case batch_case(const Rows<float> &batch, const std::vector<Decoder> &decoders,
                const std::function<void(BatchCall &)> &setup) {
    size_t rows = decoders.size();
    std::vector<const csx_decoder *> handles;
    for (auto &each : decoders) handles.push_back(each.get());
    return cold([=, owners = decoders, zeros = std::vector<uint64_t>(rows),
                 results = std::vector<csx_result>(rows)](size_t) mutable {
        BatchCall call(batch[0], rows, results.data());
        call.settings.decoders = handles.data(), call.settings.seeds = call.settings.steps = zeros.data();
        if (setup) setup(call);
        call.run();
    });
}

void report_threads(const Rows<float> &real) {
    constexpr size_t ROWS = 8;
    auto batch = repeated(real, ROWS);
    std::vector<Decoder> first(ROWS, decoder("{preset: best_of_k, support: full, backend: cpu}")), last = first;
    first.front() = last.back() = decoder("{preset: greedy, backend: cpu}");
    compare("8 costly rows, a greedy one first / last", batch_case(batch, first, nullptr),
            batch_case(batch, last, nullptr), 1, 101, "1");

    auto against_one_thread = [&](const char *name, const char *config, const std::function<void(BatchCall &)> &setup) {
        std::vector<Decoder> decoders(ROWS, decoder(config));
        auto alone = [&](BatchCall &call) { setup(call), call.settings.threads = 1; };
        compare(std::string("8 rows, ") + name + ": default / one thread", batch_case(batch, decoders, setup),
                batch_case(batch, decoders, alone), 1, 21, "< 1");
    };
    // The best that threads can do in this run, which is nothing if the other cores are busy.
    against_one_thread("all with a full support", "{preset: best_of_k, support: full, backend: cpu}", [](BatchCall &) {});
    against_one_thread("top-p 0.99 at temperature 2", "{preset: best_of_k, temperature: 2, top_p: 0.99, backend: cpu}",
                       [](BatchCall &) {});
    auto history = random_tokens(100'000, 5000);
    std::vector<const int32_t *> histories(ROWS, history.data());
    std::vector<size_t> lengths(ROWS, history.size());
    against_one_thread("histories of 100,000", "{preset: best_of_k, repetition_penalty: 1.1, penalty_window: -1}",
                       [&](BatchCall &call) {
                           call.settings.histories = histories.data(), call.settings.history_lengths = lengths.data();
                       });
    against_one_thread("plain softmax with metrics", "{}",
                       [](BatchCall &call) { call.output.wanted |= CSX_WANT_METRICS; });
}

// Draws and accepts, so that a count which is merely cached between accepts gains nothing.
Case long_sampler_case(const Rows<float> &rows, size_t length, size_t distinct) {
    Sampler made = sampler(decoder("{preset: best_of_k, repetition_penalty: 1.1, penalty_window: -1}"));
    for (int32_t token : random_tokens(length, distinct)) check(csx_sampler_accept(made.get(), token, &error));
    return {warm(rows), [rows, sampler = made](size_t row) {
                int32_t token;
                check(csx_sampler_sample(sampler.get(), rows[row], VOCAB, nullptr, &token, &error));
                check(csx_sampler_accept(sampler.get(), token, &error));
            }};
}

void report_history(const Rows<float> &rows) {
    auto times = measure({sample_case(rows, "best_of_k"), long_sampler_case(rows, 100'000, 5000),
                          long_sampler_case(rows, 100'000, 1000), long_sampler_case(rows, 5000, 1000)},
                         rows.count(), 15);
    line("A sampler with 100,000 tokens, 5,000 distinct / the plain call", times[1].median, times[0].median, "");
    line("A sampler with 1,000 distinct tokens: 100,000 of them / 5,000", times[2].median, times[3].median, "1");
}

// One call takes too little time for the clock, so this makes a thousand.
Case list_case(const std::vector<float> &logits, const std::vector<int32_t> &ids) {
    auto solver = decoder("best_of_k");
    auto draw = [=](const float *row, const int32_t *listed, uint64_t seed) {
        csx_result result;
        BatchCall call(row, 1, &result);
        if (listed) call.input.candidate_ids = listed, call.input.width = ids.size();
        call.settings.decoder = solver.get(), call.settings.seeds = call.settings.steps = &seed;
        call.run();
        return result.token;
    };
    std::vector<float> dense(VOCAB, -INFINITY);
    for (size_t index = 0; index < ids.size(); index++)
        if (size_t(ids[index]) < VOCAB) dense[ids[index]] = logits[index];
    for (uint64_t seed = 0; seed < 100; seed++)
        if (draw(logits.data(), ids.data(), seed) != draw(dense.data(), nullptr, seed))
            fail("a list and its dense row gave different tokens");
    return cold([=](size_t) {
        for (uint64_t seed = 0; seed < 1000; seed++) draw(logits.data(), ids.data(), seed);
    });
}

void report_candidates(const Rows<float> &rows) {
    constexpr int32_t COUNT = 40;
    std::vector<float> best(COUNT);
    std::partial_sort_copy(rows[0], rows[0] + VOCAB, best.begin(), best.end(), std::greater<>());
    std::vector<int32_t> low, high;
    for (int32_t index = 0; index < COUNT; index++) {
        low.push_back(index * 7 % COUNT);
        high.push_back(int32_t(VOCAB) - 1 - low.back() * 3700);
    }
    auto padded = low;
    padded.back() = VOCAB;
    auto times = measure({list_case(best, low), list_case(best, high), list_case(best, padded)}, 1, 15);
    line("40 candidates, 1,000 calls: high ids / low ids", times[1].median, times[0].median, "1");
    line("40 candidates, 1,000 calls: one padding id / low ids", times[2].median, times[0].median, "1");
}

void report_short_threads(const Rows<float> &rows) {
    constexpr size_t WAVES = 10, THREADS = 32;
    auto solver = decoder("best_of_k");
    std::vector<double> first(WAVES * THREADS), second(WAVES * THREADS);
    pthread_barrier_t all_called;
    pthread_barrier_init(&all_called, nullptr, THREADS);
    auto live_briefly = [&](size_t index) {
        auto call = [&] {
            uint64_t seed = index;
            int32_t token;
            csx_status status = csx_sample(solver.get(), rows[0], 1, VOCAB, &seed, 0, &token, nullptr, nullptr);
            if (status != CSX_OK) fail(csx_status_name(status));
        };
        warm(rows)(0), first[index] = own_microseconds(call);
        warm(rows)(0), second[index] = own_microseconds(call);
        pthread_barrier_wait(&all_called);
    };
    for (size_t wave = 0; wave < WAVES; wave++) {
        std::vector<std::thread> threads;
        for (size_t index = 0; index < THREADS; index++) threads.emplace_back(live_briefly, wave * THREADS + index);
        for (auto &thread : threads) thread.join();
    }
    memory_line("Waves of 32 short-lived threads: the process's peak", megabytes("VmHWM"), "< 50");
    line("Waves of 32 short-lived threads: first call / second", median(first), median(second), "< 4");
}

// What a process's first row leaves allocated.
void report_scratch(const Rows<float> &rows, const char *config) {
    auto allocated = [] { return double(mallinfo2().uordblks + mallinfo2().hblkhd); };
    auto solver = decoder(config);
    int32_t token;
    Sampler drawing = sampler(solver);
    double before = allocated();
    check(csx_sampler_sample(drawing.get(), rows[0], VOCAB, nullptr, &token, &error));
    std::printf("| Scratch, in bytes a token: %-39s | %9.1f | %9s | %6s | %6s |\n", config, (allocated() - before) / VOCAB, "",
                "", "");
}

struct BeamCost {
    double step;    // in microseconds
    double memory;  // the peak, in megabytes, over what the process held before
};

BeamCost beam_cost(const Rows<float> &batch, size_t width, const std::vector<int32_t> &prompt) {
    double before = megabytes("VmRSS");
    auto solver = decoder("{preset: best_of_k, repetition_penalty: 1.1, threads: 1}");
    csx_beam_options options{};
    options.struct_size = sizeof options, options.width = width, options.max_length = 100;
    options.decoder = solver.get(), options.prompt = prompt.data(), options.prompt_length = prompt.size();
    csx_beam *beam;
    check(csx_beam_new(&options, &beam, &error));
    std::vector<csx_extension> extensions(width);
    std::vector<double> times;
    for (size_t live = 1; times.size() < 7;) {
        csx_input input = BatchCall(batch[0], live, nullptr).input;
        double took = microseconds([&] { check(csx_beam_step(beam, &input, extensions.data(), width, &live, &error)); });
        if (input.rows == width) times.push_back(took);
    }
    double peak = megabytes("VmHWM");
    csx_beam_free(beam);
    return {median(times), peak - before};
}

// The raw model proposes more tokens for each beam as the width grows, which a decoder's support caps.
Case raw_beam_case(const Rows<float> &batch, size_t width) {
    csx_beam_options options{};
    options.struct_size = sizeof options, options.width = width, options.max_length = 1000;
    csx_beam *made;
    check(csx_beam_new(&options, &made, &error));
    return cold([=, beam = std::shared_ptr<csx_beam>(made, csx_beam_free), live = size_t(1),
                 extensions = std::vector<csx_extension>(width)](size_t) mutable {
        csx_input input = BatchCall(batch[0], live, nullptr).input;
        check(csx_beam_step(beam.get(), &input, extensions.data(), width, &live, &error));
    });
}

void report_beams(const Rows<float> &real) {
    auto batch = repeated(real, 512);
    auto prompt = random_tokens(100'000);
    BeamCost wide = beam_cost(batch, 512, prompt);
    memory_line("Beams, width 512, a prompt of 100,000 tokens (0.4 MB): peak growth", wide.memory, "");
    line("A step of that search / with a prompt of 100", wide.step, beam_cost(batch, 512, random_tokens(100)).step, "1");
}

void report_raw_beams(const Rows<float> &real) {
    auto batch = repeated(real, 512);
    double before = megabytes("VmRSS");
    Case narrow = raw_beam_case(batch, 128), wide = raw_beam_case(batch, 512);
    for (auto [name, search] : {std::pair("128", &narrow), {"512", &wide}}) {
        for (int step = 0; step < 3; step++) search->call(0);
        memory_line(std::string("Beams by the raw model, width ") + name + ": peak growth", megabytes("VmHWM") - before, "");
    }
    compare("A step by the raw model: width 512 / width 128", wide, narrow, 1, 9, "4");
}

// Had every row the large support, the batch would be worth starting a GPU for. The tolerance ends
// the solve early, which leaves any work around it in plain view.
void report_auto(const Rows<float> &real) {
    constexpr size_t ROWS = 8;
    auto batch = repeated(real, ROWS);
    std::vector<Decoder> decoders(ROWS, decoder("best_of_k"));
    decoders[ROWS / 2] = decoder("{preset: best_of_k, support: full, optimizer: {steps: 50, tol: 1e9}}");
    auto on = [&](int32_t backend) {
        return batch_case(batch, decoders,
                          [=](BatchCall &call) { call.settings.backend = backend, call.settings.threads = 1; });
    };
    compare("8 rows, one with a full support: backend auto / cpu", on(CSX_BACKEND_AUTO), on(CSX_BACKEND_CPU), 1, 301, "1");
}

}  // namespace

int main() {
    auto rows = widened_rows();
    std::printf("Release %s, %s, %u cores, %zu logits\n\n", csx_version(), csx_simd_level(),
                std::thread::hardware_concurrency(), VOCAB);
    std::printf("| %-66s | This (us) |      That |  Ratio | Target |\n", "This / that");
    std::printf("|%s|-----------|-----------|--------|--------|\n", std::string(68, '-').c_str());
    for (auto report : {report_threads, report_history, report_candidates, report_short_threads, report_beams,
                        report_raw_beams, report_auto})
        in_new_process([&] { report(rows); });
    for (const char *config : {"best_of_k", "{xtc: 0.5}", "{adaptive_p: 0.3}"})
        in_new_process([&] { report_scratch(rows, config); });
    std::puts("");
}
