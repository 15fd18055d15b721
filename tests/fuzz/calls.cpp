// Calls in any order, on any sizes, strides, types, masks and float bits.

#include "find_mask.hpp"
#include "selection.hpp"
#include "steering.hpp"

using namespace fuzz;

namespace {

std::vector<int32_t> tokens(Choices &choose) {
    std::vector<int32_t> some(choose.below(6));
    for (auto &token : some) token = choose.rarely() ? choose.any<int32_t>() : int32_t(choose.below(8));
    return some;
}

void check_written(const Input &input, const uint8_t *entries, size_t row, int32_t form) {
    double mass = 0;
    for (size_t index = 0; index < input.used(row); index++) {
        double value = input.value_of(entries + index * input.entry_size);
        REQUIRE(form == CSX_FORM_PROB ? value >= 0 : value <= 0);
        mass += form == CSX_FORM_PROB ? value : std::exp(value);
    }
    // Half precision rounds ln q by up to 1/32.
    REQUIRE(std::fabs(mass - 1) < (input.c.dtype == CSX_F32 ? 1e-4 : 0.04));
}

void check_result(const csx_result &result, const csx_output &output, const Input &input, size_t row, int32_t given) {
    if (output.wanted & CSX_WANT_TOKEN) {
        REQUIRE(size_t(result.token) < input.c.vocab && result.log_prob <= 0);
        REQUIRE(given == -1 ? result.log_prob > -INFINITY : result.token == given);
        const uint32_t *mask = input.is_spoilt ? nullptr : input.row(row).masks;
        REQUIRE(!mask || given != -1 || is_allowed(mask, result.token));
    }
    if (output.wanted & CSX_WANT_RAW_LOG_PROB) REQUIRE(result.raw_log_prob <= 0);
    if (output.wanted & CSX_WANT_GAP) REQUIRE(result.gap >= 0);
    if (output.wanted & CSX_WANT_METRICS) {
        REQUIRE(result.entropy >= 0 && result.kl_q_p >= 0 && result.js_q_p < 0.7 && result.support_size > 0);
        REQUIRE(result.unique_token_coverage < 1.001 && result.topm_coverage < 1.7 && result.diversity_gap < 1.001);
    }
    float previous = 1;
    for (size_t rank = 0; rank < std::min<size_t>(result.sparse_count, output.row_sparse ? output.row_sparse[row] : output.sparse_capacity); rank++) {
        auto [id, prob] = output.sparse[row * output.sparse_capacity + rank];
        REQUIRE(size_t(id) < input.c.vocab && prob > 0 && prob <= previous);
        previous = prob;
    }
    REQUIRE(result.alternative_count <= output.alternative_capacity);
    const auto *written = static_cast<const uint8_t *>(output.overwrite ? input.bytes.data() : output.destination);
    size_t stride = (output.overwrite ? input.stride : input.width) * input.entry_size;
    if (written) check_written(input, written + row * stride, row, output.overwrite_with);
}

struct Session {
    Choices choose;
    Decoder decoder{};
    Sampler sampler{};
    std::shared_ptr<csx_beam> beam{};
    size_t live_beams = 0;
    bool is_stochastic = false;

    void start() {
        decoder = load(choose.config(), choose.term());
        sampler = started(decoder, 1);
        check_needs(decoder, choose.below(300));
    }

    void run_batch() {
        Input input(choose, choose.below(4));
        size_t rows = input.rows;
        std::vector<uint64_t> seeds(rows, choose.any<uint8_t>());
        std::vector<int32_t> history = tokens(choose);
        std::vector<const int32_t *> histories(rows, history.data());
        std::vector<size_t> lengths(rows, history.size());
        std::vector<const csx_decoder *> decoders(rows, decoder.get());
        std::vector<const csx_sampler *> samplers(rows, sampler.get());
        csx_settings settings{};
        settings.struct_size = sizeof settings;
        settings.threads = int32_t(choose.rarely() ? choose.any<int8_t>() : 0);
        settings.backend = choose.rarely() ? choose.one_of({-1, 1, 2, 4}) : 0;
        std::vector<Sampler> clones{sampler};
        std::vector<csx_sampler *> advancing;
        std::vector<size_t> prompt_lengths(rows, choose.below(4));
        std::vector<int32_t> given(rows, choose.below(8) == 1 ? int32_t(choose.below(9)) - 2 : -1);
        if (!given.empty() && given[0] != -1) settings.given_tokens = given.data();
        if (choose.rarely()) settings.row_labels = prompt_lengths.data();
        if (size_t source = choose.below(4); source == 1) {
            settings.samplers = samplers.data();
        } else if (source == 2) {
            while (clones.size() < rows) clones.push_back(choose.rarely() ? sampler : cloned(sampler));
            for (auto &clone : clones) advancing.push_back(clone.get());
            settings.advancing_samplers = advancing.data();
        } else {
            if (choose.often()) settings.decoders = decoders.data();
            else settings.decoder = decoder.get();
            settings.seeds = settings.steps = choose.rarely() ? nullptr : seeds.data();
            if (!choose.rarely()) settings.histories = histories.data(), settings.history_lengths = lengths.data();
            if (choose.often()) settings.prompt_lengths = prompt_lengths.data();
        }

        csx_output output{};
        output.struct_size = sizeof output;
        output.wanted = uint32_t(choose.below(17));
        output.sparse_capacity = choose.below(20), output.alternative_capacity = choose.below(5);
        std::vector<csx_token_prob> sparse(rows * output.sparse_capacity);
        std::vector<csx_alternative> alternatives(rows * output.alternative_capacity);
        std::vector<csx_result> results(rows);
        for (auto &result : results) result.status = -1;
        output.sparse = sparse.data(), output.alternatives = alternatives.data();
        output.results = results.data(), output.result_size = sizeof(csx_result);
        std::vector<uint32_t> row_wanted(rows, choose.one_of({0u, CSX_WANT_TOKEN_ALONE + 0u, CSX_WANT_GAP + 0u}));
        std::vector<size_t> row_lengths(rows, choose.below(5));
        if (choose.often()) output.row_wanted = row_wanted.data();
        if (choose.below(4) == 1) output.row_sparse = output.row_alternatives = row_lengths.data();
        output.rank_by = int32_t(choose.below(2));
        output.overwrite_with = int32_t(choose.below(2));
        if (choose.often()) output.overwrite = input.origin();

        const std::vector<uint8_t> before = input.bytes;
        std::vector<uint8_t> destination(rows * input.width * input.entry_size);
        if (output.overwrite ? choose.rarely() : choose.often()) output.destination = destination.data();
        if (output.overwrite && input.c.logit_rows && rows > 1 && !input.is_spoilt && input.used(0) && input.used(1) && choose.often()) {
            // Two rows that share an entry cannot both be overwritten.
            input.starts[1] = &input.bytes[choose.below(std::min(input.used(0), input.width)) * input.entry_size];
            REQUIRE(csx_batch_run(&input.c, &settings, &output, &error) == CSX_INVALID_ARGUMENT && input.bytes == before);
            return;
        }
        bool all_solved = succeeded(csx_batch_run(&input.c, &settings, &output, &error));
        for (size_t row = 0; row < rows; row++) {
            bool solved = results[row].status == CSX_OK;
            REQUIRE(solved || !all_solved);
            REQUIRE(!solved || settings.histories || settings.samplers || settings.advancing_samplers || !reads_history(decoder));
            if (solved) check_result(results[row], output, input, row, given[row]);
            size_t from = (row * input.stride + (solved && output.overwrite ? input.used(row) : 0)) * input.entry_size;
            size_t until = std::min((row + 1) * input.stride * input.entry_size, before.size());
            REQUIRE(std::equal(before.begin() + from, before.begin() + until, input.bytes.begin() + from));
        }
    }

    // Whatever state a sampler has reached loads again. Damaged bytes load, or are refused cleanly.
    void save_and_load() {
        std::vector<uint8_t> bytes = saved(sampler);
        if (bytes.empty()) return;
        REQUIRE(saved(loaded(decoder, bytes)) == bytes);
        for (size_t damage = choose.below(4); damage > 0; damage--) bytes[choose.below(bytes.size())] = choose.any<uint8_t>();
        if (choose.rarely()) bytes.resize(choose.below(bytes.size() + 9));
        if (Sampler next = loaded(decoder, bytes)) sampler = next;
    }

    void use_sampler() {
        csx_sampler *made;
        int32_t token;
        switch (choose.below(9)) {
            case 0: sampler = started(decoder, 1); break;
            case 1: sampler = cloned(sampler); break;
            case 2: csx_sampler_reset(sampler.get()), csx_sampler_set_seed(sampler.get(), choose.any<uint64_t>()); break;
            case 3:
                for (int32_t accepted : tokens(choose)) succeeded(csx_sampler_accept(sampler.get(), accepted, &error));
                break;
            case 4: {
                size_t count = choose.one_of({4, 0, 1, 7, 4096, 4097}), index = choose.below(5);
                sampler = owned(csx_sampler_new_spread(decoder.get(), 1, index, count, &made, &error), made, csx_sampler_free);
                break;
            }
            case 5: {
                auto some = tokens(choose);
                succeeded(csx_sampler_extend(sampler.get(), some.data(), some.size(), int32_t(choose.below(3)), &error));
                break;
            }
            case 6: save_and_load(); break;
            default: {
                auto row = choose.logits(choose.below(300));
                std::vector<uint32_t> words(choose.often() ? (row.size() + 31) / 32 : 0, choose.any<uint32_t>());
                const uint32_t *mask = words.empty() ? nullptr : words.data();
                csx_status status = choose.often() ? csx_sampler_next(sampler.get(), row.data(), row.size(), mask, &token, &error)
                                                   : csx_sampler_sample(sampler.get(), row.data(), row.size(), mask, &token, &error);
                if (succeeded(status)) REQUIRE(row.at(token) > -1e30f && (!mask || is_allowed(mask, token)));
            }
        }
    }

    void start_beam() {
        auto ends = tokens(choose), prompt = tokens(choose);
        uint64_t seed = choose.any<uint8_t>();
        is_stochastic = choose.often();
        csx_beam_options options{sizeof options, choose.below(5), choose.below(5), ends.data(), ends.size(),
                                 choose.often() ? decoder.get() : nullptr, prompt.data(), prompt.size(),
                                 choose.often() ? choose.any<float>() : 0, 0, is_stochastic ? &seed : nullptr};
        csx_beam *made;
        beam = owned(csx_beam_new(&options, &made, &error), made, csx_beam_free);
        live_beams = 1;
    }

    void step_beam() {
        csx_beam *copy;
        if (choose.rarely()) beam = owned(csx_beam_clone(beam.get(), &copy, &error), copy, csx_beam_free);
        Input input(choose, choose.rarely() ? choose.below(5) : live_beams);
        std::vector<csx_extension> beams(choose.rarely() ? choose.below(4) : 4);
        if (succeeded(csx_beam_step(beam.get(), &input.c, beams.data(), beams.size(), &live_beams, &error))) {
            for (size_t index = 0; index < live_beams; index++) {
                REQUIRE(size_t(beams.at(index).parent) < input.rows && size_t(beams[index].token) < input.c.vocab);
            }
        }
        std::vector<int32_t> sequence(choose.below(6));
        size_t rank = choose.below(csx_beam_finished_count(beam.get()) + 1), length;
        double score;
        if (succeeded(csx_beam_finished(beam.get(), rank, sequence.data(), sequence.size(), &length, nullptr, &score, &error))) {
            REQUIRE(length > 0 && score <= (is_stochastic ? 38 : 0));
        }
    }
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Session session{Choices(bytes, size)};
    Choices &choose = session.choose;
    for (int calls = 0; calls < 24 && choose.remain(); calls++) {
        switch (calls == 0 ? 0 : choose.below(15)) {
            case 0: session.start(); break;
            case 1: {
                // The longest rows reach the code for large supports.
                size_t vocab = choose.rarely() ? choose.one_of({1100, 5000, 70000}) : choose.below(600);
                check_short_calls(session.decoder, choose.logits(vocab), choose.any<uint64_t>());
                break;
            }
            case 2:
            case 5: session.use_sampler(); break;
            case 3: session.start_beam(); break;
            case 4: session.step_beam(); break;
            case 8: check_verify(choose, session.sampler); break;
            case 9: check_find_mask(choose, session.sampler); break;
            case 10:
            case 11: check_steering(choose, session.sampler, session.decoder); break;
            case 12: check_many_drafts(choose, session.sampler); break;
            case 13: check_selection(choose, session.decoder); break;
            case 14: check_pending_draw(choose, session.sampler, session.decoder); break;
            default: session.run_batch();
        }
    }
    return 0;
}
