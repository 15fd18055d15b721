// GPU plans. No device runs here, so the tests write the results themselves.

#include <set>

#include "check.hpp"

using namespace test;

namespace {

const csx_gpu_buffer &buffer_of(const GpuPlan &plan, int32_t role) {
    auto has_role = [&](const csx_gpu_buffer &buffer) { return buffer.role == role; };
    return *std::find_if(plan.buffers().begin(), plan.buffers().end(), has_role);
}

template <class T>
Span<uint8_t> bytes_of(std::vector<T> &values) {
    return {reinterpret_cast<uint8_t *>(values.data()), values.size() * sizeof(T)};
}

std::vector<uint32_t> step_of(const GpuPlan &plan, const Batch &batch, size_t logits_offset = 0, size_t mask_offset = 0) {
    std::vector<uint32_t> words(buffer_of(plan, CSX_GPU_BUFFER_PARAMETERS).size / 4);
    words.resize(plan.write_step(batch, bytes_of(words), logits_offset, mask_offset).value() / 4);
    return words;
}

}  // namespace

TEST(the_shaders_have_a_plans_entry_points) {
    GpuPlan plan = GpuPlan::create({decoder_of("best_of_k")}, {/*rows*/ 4, /*vocab*/ 5000}).value();
    CHECK(plan.dispatches().size() == 3 && plan.buffers().size() == 8);
    CHECK(plan.rows() == 4 && plan.result_size() == 32 && plan.candidates() == 0);
    std::string_view wgsl = GpuShader::wgsl().value();
    CHECK(wgsl.size() == std::strlen(wgsl.data()));
    for (auto &dispatch : plan.dispatches()) CHECK(wgsl.find("fn " + std::string(dispatch.entry_point) + "(") != wgsl.npos);
    // These tests also run on builds that have only WGSL.
    if (auto spirv = GpuShader::spirv()) {
        CHECK(spirv.value()[0] == 0x07230203 && spirv.value()[spirv->size() - 1] == /*OpFunctionEnd*/ 0x10038);
        CHECK(GpuShader::msl()->find("metal_stdlib") != wgsl.npos);
    } else {
        CHECK_FAILS(spirv, CSX_BACKEND_UNAVAILABLE, "native-shaders");
        CHECK_FAILS(GpuShader::msl(), CSX_BACKEND_UNAVAILABLE, "native-shaders");
    }
}

TEST(the_options_reach_the_plan) {
    GpuOptions options{2, 60, Dtype::bf16, /*width*/ 64, /*stride*/ 100, /*masks*/ true, /*mask_stride*/ 5};
    options.overwrite = true;
    std::vector<Decoder> decoders{decoder_of("greedy"), decoder_of("presence_penalty: 1")};
    GpuPlan plan = GpuPlan::create(decoders, options).value();
    CHECK(buffer_of(plan, CSX_GPU_BUFFER_LOGITS).size == 2 * 164 && buffer_of(plan, CSX_GPU_BUFFER_MASKS).size == 4 * 7);
    CHECK(plan.dispatches().size() == 4);
    options.history = 8, options.raw_log_prob = true;
    GpuPlan other = GpuPlan::create(decoders, options).value();
    CHECK(buffer_of(other, CSX_GPU_BUFFER_PARAMETERS).size < buffer_of(plan, CSX_GPU_BUFFER_PARAMETERS).size);
    CHECK(step_of(other, Batch()) != step_of(plan, Batch()));
    CHECK_FAILS(GpuPlan::create({decoder_of("xtc: {probability: 0.5}")}, options), CSX_INVALID_CONFIG, "xtc");
    CHECK_REFUSED(GpuPlan::create(decoders, {}), "rows");
}

TEST(a_sampler_writes_the_step_of_its_decoder_and_history) {
    Decoder decoder = decoder_of("presence_penalty: 1");
    GpuOptions options{2, 9};
    options.masks = true;
    GpuPlan plan = GpuPlan::create({decoder}, options).value();
    const std::vector<int32_t> prompt{2, 3};
    Sampler sampler = Sampler::create(decoder, 5).value();
    CHECK(sampler.extend(prompt, Role::prompt));
    auto written = step_of(plan, Batch().add(sampler));
    CHECK(written == step_of(plan, Batch().add(decoder, 5, 2, prompt)));
    auto moved = step_of(plan, Batch().add(sampler), 77, 88);
    std::vector<uint32_t> changed;
    for (size_t word = 0; word < moved.size(); word++)
        if (moved[word] != written[word]) changed.push_back(moved[word]);
    CHECK(changed == std::vector<uint32_t>{77, 88});

    CHECK_REFUSED(plan.write_step(Batch().add(sampler).add(decoder), bytes_of(written)), "a decoder for each row");
    CHECK_REFUSED(plan.write_step(Batch().add_advancing(sampler), bytes_of(written)), "advancing");
    CHECK_REFUSED(plan.write_step(Batch().add(sampler).add(sampler), bytes_of(written)), "");
}

TEST(a_sampler_accepts_its_own_steps_result) {
    Decoder decoder = decoder_of("{temperature: 0, presence_penalty: 9}");
    GpuPlan plan = GpuPlan::create({decoder}, {2, 3}).value();
    Sampler sampler = Sampler::create(decoder, 5).value();
    std::vector<csx_gpu_result> results{{}, {CSX_OK, /*token*/ 2, 0, 0, 1, 0, 0.5f, 0}};
    // The device copies a row's stamp from the parameters, so exactly one of their words is accepted.
    auto words = step_of(plan, Batch().add(sampler));
    size_t accepted = 0;
    for (uint32_t word : std::set(words.begin(), words.end())) {
        results[1].stamp = word;
        accepted += bool(sampler.accept_gpu(plan.result(bytes_of(results), 1).value()));
    }
    const float row[] = {0, 1, 2};
    CHECK(accepted == 1 && sampler.sample(row).value() == 1);
    CHECK_REFUSED(plan.result(bytes_of(results), 2), "that row");
    CHECK_REFUSED(plan.totals(bytes_of(results), 0), "no candidates");
    CHECK_REFUSED(plan.candidate_lists(bytes_of(results), 1), "no candidates");
}

TEST(a_batch_finishes_from_candidates) {
    Decoder decoder = decoder_of("{top_k: 2, xtc: {probability: 1, threshold: 0.1}}");
    GpuOptions options{2, 900};
    options.candidates = 3;
    GpuPlan plan = GpuPlan::create({decoder}, options).value();
    struct Row {
        csx_gpu_candidates totals;
        int32_t ids[3];
        float logits[3];
    };
    std::vector<Row> results{{{CSX_OK, 2, 5, 4}, {40, 70, 900}, {1, 1.5f, 9}}, {{CSX_OK, 3, 7, 6}, {1, 2, 899}, {0, 3, 2.5f}}};
    CHECK(plan.candidates() == 3 && plan.result_size() == sizeof(Row));
    CHECK(plan.totals(bytes_of(results), 1)->raw_log_total == 7);
    Batch batch;
    CHECK(batch.add(decoder).add(decoder).run(plan.candidate_lists(bytes_of(results), 2).value(), Outputs().token()));
    CHECK(batch.results()[0].token == 40 && batch.results()[1].token == 899);
    CHECK(batch.clear().run(plan.candidate_lists({}, 0).value(), Outputs().token()));
    CHECK_REFUSED(plan.candidate_lists(bytes_of(results), 3), "that row");
    CHECK_REFUSED(plan.result(bytes_of(results), 0), "no token");
}

TEST(a_device_that_did_nothing_fails_the_trial) {
    GpuPlan trial = GpuPlan::trial().value();
    const csx_gpu_buffer &logits = buffer_of(trial, CSX_GPU_BUFFER_LOGITS);
    std::vector<uint8_t> results(buffer_of(trial, CSX_GPU_BUFFER_RESULTS).size);
    CHECK_FAILS(GpuPlan::check_trial({static_cast<const uint8_t *>(logits.contents), logits.size}, results),
                CSX_BACKEND_UNAVAILABLE, "");
}
