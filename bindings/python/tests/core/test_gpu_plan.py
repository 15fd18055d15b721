"""GPU plans as data. tests/gpu/dawn runs them on a device."""

import pickle

import numpy as np
import pytest

import libcomposimplex as csx
from libcomposimplex import gpu

BEST_OF_K = csx.Decoder("best_of_k")
PENALISED = csx.Decoder("{top_k: 40, repetition_penalty: 1.3}")


def sizes(plan):
    return {buffer.role: buffer.size for buffer in plan.buffers}


def test_a_plan_lists_its_buffers_and_dispatches():
    plan = gpu.Plan(BEST_OF_K, rows=4, vocab=151_936)
    assert [buffer.binding for buffer in plan.buffers] == list(range(8))
    assert {b.role for b in plan.buffers if b.is_read_only} == {"parameters", "masks"}
    assert all(buffer.contents is None for buffer in plan.buffers)
    assert (plan.rows, sizes(plan)["logits"], sizes(plan)["results"]) == (4, 16 * 151_936, 4 * 32)
    assert len(plan.dispatches) == 3
    for dispatch in plan.dispatches:
        assert f"fn {dispatch.entry_point}(" in gpu.shader("wgsl")
        assert dispatch.groups > 0 and dispatch.workgroup_size == 128


def test_each_option_reaches_the_library():
    def plan(**options):
        return gpu.Plan([BEST_OF_K, PENALISED], rows=2, vocab=1000, **options)

    assert sizes(plan(dtype="float16"))["logits"] == sizes(plan(dtype="bfloat16"))["logits"] == 4000
    assert sizes(plan(width=1024, stride=2048))["logits"] == 4 * (2048 + 1024)
    assert sizes(plan(masks=True, mask_stride=40))["masks"] == 4 * (40 + 32)
    assert sizes(plan(history=8))["parameters"] < sizes(plan())["parameters"]
    assert len(plan(overwrite=True).dispatches) == 4
    steps = {
        plan(**options).write_step(BEST_OF_K, seed=[1, 2], **offsets)
        for options, offsets in [
            ({}, {}),
            ({"raw_log_prob": True}, {}),
            ({"dtype": "float16"}, {}),
            ({"dtype": "bfloat16"}, {}),
            ({}, {"logits_offset": 3}),
            ({"masks": True}, {}),
            ({"masks": True}, {"mask_offset": 3}),
        ]
    }
    assert len(steps) == 7


@pytest.mark.parametrize(("candidates", "count"), [(True, 200), (1, 200), (301, 301)])
def test_the_type_of_a_list_of_candidates_fills_the_results(candidates, count):
    plan = gpu.Plan(BEST_OF_K, rows=3, vocab=1000, candidates=candidates)
    found = np.frombuffer(bytes(sizes(plan)["results"]), plan.result_dtype)
    assert found["ids"].shape == found["logits"].shape == (3, count)


def test_a_decoder_that_the_whole_form_cannot_serve_is_refused_by_name():
    xtc = csx.Decoder("{top_k: 40, xtc: {probability: 0.5, threshold: 0.1}}")
    with pytest.raises(csx.ConfigError, match="xtc"):
        gpu.Plan([BEST_OF_K, xtc], rows=1, vocab=1000)
    assert len(gpu.Plan(xtc, rows=1, vocab=1000, candidates=True).dispatches) == 2


def test_a_samplers_step_is_that_of_its_decoder_seed_and_history():
    plan, sampler = gpu.Plan(PENALISED, rows=2, vocab=1000), csx.Sampler(PENALISED, 7)
    sampler.accept([5, 6, 5])
    written = plan.write_step([sampler])
    assert written == plan.write_step([PENALISED], seed=7, step=3, history=[[5, 6, 5]])
    assert written != plan.write_step([PENALISED], seed=7, step=3, history=[[5, 6, 9]])
    assert written != plan.write_step([PENALISED], seed=7, step=4, history=[[5, 6, 5]])
    assert sampler.tokens == [5, 6, 5]


def test_bad_arguments_are_refused():
    plan = gpu.Plan(BEST_OF_K, rows=2, vocab=1000)
    with pytest.raises(TypeError, match="Decoder"):
        gpu.Plan("best_of_k", rows=1, vocab=1000)
    with pytest.raises(ValueError, match="dtype must be one of"):
        gpu.Plan(BEST_OF_K, rows=1, vocab=1000, dtype="float64")
    with pytest.raises(ValueError, match="language must be one of"):
        gpu.shader("hlsl")
    with pytest.raises(csx.Error, match="rows"):
        plan.write_step([BEST_OF_K] * 3, seed=[1, 2, 3])
    with pytest.raises(csx.Error, match="seeds"):
        plan.write_step(BEST_OF_K)
    results = np.zeros(2, plan.result_dtype)
    candidates = np.zeros(2, gpu.Plan(BEST_OF_K, rows=2, vocab=9, candidates=True).result_dtype)
    for wrong in (results, results[0].tobytes(), candidates[0]):
        with pytest.raises(TypeError, match="one row"):
            csx.Sampler(BEST_OF_K).accept_gpu(wrong)


def test_a_sampler_refuses_a_row_that_failed_or_is_not_its_own():
    sampler = csx.Sampler(BEST_OF_K, 7)
    before = sampler.save()
    result = np.zeros(1, gpu.Plan(BEST_OF_K, rows=1, vocab=9).result_dtype)[0]
    for status, raised in [
        (csx.Status.OK, csx.Status.INVALID_ARGUMENT),
        (csx.Status.EMPTY_SUPPORT, csx.Status.EMPTY_SUPPORT),
        (csx.Status.HANDED_BACK, csx.Status.HANDED_BACK),
    ]:
        result["status"] = status
        with pytest.raises(csx.Error) as failure:
            sampler.accept_gpu(result)
        assert failure.value.status == raised
    assert isinstance(pickle.loads(pickle.dumps(failure.value)), csx.HandedBackError)
    assert (sampler.save(), sampler.tokens) == (before, [])


def test_a_driver_that_does_nothing_fails_the_trial():
    buffers = {buffer.role: buffer for buffer in gpu.Plan.trial().buffers}
    assert len(buffers["parameters"].contents) == buffers["parameters"].size
    with pytest.raises(csx.Error) as failure:
        gpu.check_trial(buffers["logits"].contents, bytes(buffers["results"].size))
    assert failure.value.status == csx.Status.BACKEND_UNAVAILABLE


def test_the_shaders_come_in_three_languages():
    assert np.frombuffer(gpu.shader("spirv"), np.uint32)[0] == 0x07230203
    assert "#include <metal_stdlib>" in gpu.shader("msl")
