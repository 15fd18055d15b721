// GPU plans for any decoders and shapes, their steps, and any bytes that a device could give back.

#include <set>

#include "choices.hpp"

using namespace fuzz;

namespace {

using Plan = std::shared_ptr<csx_gpu_plan>;

// Mostly the usual size, and sometimes one at the edge of a limit.
size_t size_near(Choices &choose, size_t usual) {
    if (!choose.rarely()) return usual;
    return choose.one_of<size_t>({0, 1, 513, 65535, 65536, 1 << 22, (1 << 22) + 1, INT32_MAX, UINT32_MAX, SIZE_MAX / 2, SIZE_MAX});
}

csx_gpu_description checked_description(const Plan &plan) {
    csx_gpu_description described{};
    described.struct_size = sizeof described;
    REQUIRE(succeeded(csx_gpu_plan_describe(plan.get(), &described, &error)));
    REQUIRE(described.buffer_count == 8 && described.dispatch_count >= 2 && described.candidates <= 512);
    REQUIRE(described.result_size == (described.candidates ? sizeof(csx_gpu_candidates) + 8 * described.candidates
                                                           : sizeof(csx_gpu_result)));
    for (size_t index = 0; index < described.buffer_count; index++) {
        const csx_gpu_buffer &buffer = described.buffers[index];
        // The shaders count a buffer's words in 32 bits.
        REQUIRE(buffer.binding == index && buffer.size > 0 && buffer.size % 4 == 0 && buffer.size / 4 <= size_t(1) << 32);
        REQUIRE(buffer.is_read_only == (buffer.role == CSX_GPU_BUFFER_PARAMETERS || buffer.role == CSX_GPU_BUFFER_MASKS));
    }
    for (size_t index = 0; index < described.dispatch_count; index++) {
        const csx_gpu_dispatch &dispatch = described.dispatches[index];
        REQUIRE(dispatch.entry_point[0] != 0 && dispatch.groups >= 1 && dispatch.groups <= 65535);
        // WebGPU promises no larger workgroup.
        REQUIRE(dispatch.workgroup_size >= 1 && dispatch.workgroup_size <= 256);
    }
    return described;
}

const csx_gpu_buffer &buffer_of(const csx_gpu_description &described, int32_t role) {
    auto has_role = [&](const csx_gpu_buffer &buffer) { return buffer.role == role; };
    return *std::find_if(described.buffers, described.buffers + described.buffer_count, has_role);
}

void check_shader(int32_t language) {
    const void *code = nullptr;
    size_t size = 0;
    csx_status status = csx_gpu_shader(language, &code, &size, &error);
    REQUIRE((status == CSX_INVALID_ARGUMENT) == (language < CSX_GPU_WGSL || language > CSX_GPU_MSL));
    if (!succeeded(status)) return REQUIRE(language != CSX_GPU_WGSL && !code);
    // SPIR-V starts with its magic number.
    if (language == CSX_GPU_SPIRV) REQUIRE(size % 4 == 0 && *static_cast<const uint32_t *>(code) == 0x07230203);
    else REQUIRE(size > 0 && std::strlen(static_cast<const char *>(code)) == size);
}

// Nothing that the fuzzer writes is a device's right answer.
void check_trial(Choices &choose) {
    static const Plan trial = [] {
        csx_gpu_plan *made;
        return owned(csx_gpu_plan_new_trial(&made, &error), made, csx_gpu_plan_free);
    }();
    csx_gpu_description described = checked_description(trial);
    const csx_gpu_buffer &given = buffer_of(described, CSX_GPU_BUFFER_LOGITS);
    const auto *start = static_cast<const uint8_t *>(given.contents);
    std::vector<uint8_t> logits(start, start + given.size), results(buffer_of(described, CSX_GPU_BUFFER_RESULTS).size);
    for (std::vector<uint8_t> *bytes : {&logits, &results}) {
        for (size_t damage = choose.below(32); damage > 0; damage--) (*bytes)[choose.below(bytes->size())] = choose.any<uint8_t>();
        if (choose.below(8) == 1) bytes->resize(choose.below(bytes->size() + 9));
    }
    REQUIRE(!succeeded(csx_gpu_trial_check(logits.data(), logits.size(), results.data(), results.size(), &error)));
}

struct Session {
    Choices choose;
    Decoder decoder{};
    Sampler sampler{};
    csx_gpu_options options{};
    Plan plan{};

    // Many configs are refused, so it tries a few.
    void start() {
        decoder = nullptr;
        for (int tries = 0; tries < 4 && !decoder; tries++) decoder = load(choose.config());
        csx_sampler *member;
        sampler = choose.often() ? started(decoder, choose.any<uint8_t>())
                                 : owned(csx_sampler_new_spread(decoder.get(), 1, choose.below(4), 4, &member, &error),
                                         member, csx_sampler_free);
        make_plan();
    }

    void make_plan() {
        options = {};
        options.struct_size = sizeof options;
        options.rows = size_near(choose, 1 + choose.below(3));
        options.vocab = size_near(choose, choose.one_of<size_t>({40, 1, 512, 513, 151936}));
        options.width = size_near(choose, choose.often() ? 0 : options.vocab + choose.below(9));
        options.stride = size_near(choose, choose.often() ? 0 : options.vocab + 9);
        options.mask_stride = size_near(choose, 0);
        options.history = size_near(choose, choose.often() ? 0 : choose.below(12));
        options.dtype = int32_t(choose.below(choose.rarely() ? 5 : 3));
        options.flags = uint32_t(choose.rarely() ? choose.below(32) : choose.below(10));
        if (options.flags & CSX_GPU_CANDIDATES) options.candidates = size_near(choose, choose.below(20));
        const csx_decoder *served = decoder.get();
        csx_gpu_plan *made;
        plan = owned(csx_gpu_plan_new(&served, choose.rarely() ? 0 : 1, &options, &made, &error), made, csx_gpu_plan_free);
    }

    void extend() {
        std::vector<int32_t> tokens(choose.below(9));
        for (auto &token : tokens) token = choose.rarely() ? choose.any<int32_t>() : int32_t(choose.below(8));
        succeeded(csx_sampler_extend(sampler.get(), tokens.data(), tokens.size(), int32_t(choose.below(2)), &error));
    }

    // The step's words, or none if it is refused.
    std::vector<uint32_t> write_step() {
        if (!plan) return {};
        size_t promised = buffer_of(checked_description(plan), CSX_GPU_BUFFER_PARAMETERS).size;
        size_t rows = choose.rarely() ? choose.below(5) : std::min<size_t>(options.rows, 3), size = 0;
        // A stranger is a decoder that the plan was not made for.
        Sampler stranger = choose.rarely() ? started(load(choose.config()), 1) : nullptr;
        std::vector<const csx_sampler *> samplers(rows + 1, stranger ? stranger.get() : sampler.get());
        csx_settings settings{};
        settings.struct_size = sizeof settings, settings.samplers = samplers.data();
        const std::vector<uint64_t> seeds(rows + 1, choose.any<uint8_t>());
        if (choose.below(8) == 1) {
            settings.samplers = nullptr, settings.decoder = decoder.get();
            if (choose.often()) settings.seeds = settings.steps = seeds.data();
            else if (choose.often()) rows = size_near(choose, options.rows + 1);
        }
        csx_gpu_step step{sizeof step, rows, &settings, size_near(choose, choose.below(9)), size_near(choose, 0)};
        auto write = [&](std::vector<uint8_t> &bytes) {
            return succeeded(csx_gpu_plan_write_step(plan.get(), &step, bytes.data(), bytes.size(), &size, &error));
        };
        std::vector<uint8_t> roomy(1 << 15, 0xff);
        if (!write(roomy)) return {};
        REQUIRE(size > 0 && size % 4 == 0 && size <= roomy.size());
        REQUIRE(rows <= options.rows && step.logits_offset < 1 << 30 && step.mask_offset < 1 << 30);
        REQUIRE(size <= promised || stranger || options.history > 0);

        // The same bytes fit their own size exactly, whatever the buffer held.
        std::vector<uint8_t> exact(size), too_small(choose.below(size));
        REQUIRE(!write(too_small) && write(exact) && std::equal(exact.begin(), exact.end(), roomy.begin()));
        std::vector<uint32_t> words(size / 4);
        std::memcpy(words.data(), exact.data(), size);
        return words;
    }

    // A device copies the stamp from the step's words, so trying each of them gets a result past that check.
    void accept_any_result() {
        auto result = choose.any<csx_gpu_result>();
        if (choose.below(4) > 0) result.status = choose.one_of({CSX_OK, CSX_OK, CSX_OK, CSX_HANDED_BACK, CSX_EMPTY_SUPPORT});
        if (choose.below(4) > 0) result.token = int32_t(choose.below(8));
        if (choose.often()) result.log_prob = -float(choose.below(40)), result.fraction = float(choose.below(5)) / 4;
        std::vector<uint32_t> words = write_step();
        std::set<uint32_t> stamps(words.begin(), words.end());
        stamps.insert(result.stamp);
        const std::vector<uint8_t> before = saved(sampler);
        for (uint32_t stamp : stamps) {
            result.stamp = stamp;
            if (!succeeded(csx_sampler_accept_gpu(sampler.get(), &result, &error))) continue;
            // Whatever state that left is one that loads again.
            REQUIRE(result.status == CSX_OK && result.token >= 0 && saved(sampler) != before);
            REQUIRE(saved(loaded(decoder, saved(sampler))) == saved(sampler));
            return;
        }
        REQUIRE(saved(sampler) == before);
    }
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Session session{Choices(bytes, size)};
    Choices &choose = session.choose;
    session.start();
    if (choose.rarely()) check_shader(choose.often() ? int32_t(choose.below(5)) : choose.any<int32_t>());
    for (int calls = 0; calls < 16 && choose.remain(); calls++) {
        switch (choose.below(8)) {
            case 0:
            case 1: session.make_plan(); break;
            case 2:
            case 3: session.extend(); break;
            // The check solves the trial's problems on the CPU, which is slow.
            case 4: choose.rarely() ? check_trial(choose) : void(session.write_step()); break;
            default: session.accept_any_result();
        }
    }
    return 0;
}
