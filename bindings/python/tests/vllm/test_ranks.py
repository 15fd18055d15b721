"""Tensor-parallel ranks each go on with their own token, so they must draw the same one."""

import pytest
import torch
from simulation import VOCAB, front_end, generate, request

from libcomposimplex.vllm import _engine

FLAT = torch.full((VOCAB,), -torch.inf)
FLAT[1000:1100] = 0


def texts(runner, params, admits=True):
    """What two new workers generate from one admission."""
    with pytest.MonkeyPatch.context() as patch:
        if not admits:
            patch.setattr(runner.processor, "validate_params", lambda _: None)
        sequences = runner.admit(params)
        # The others get the same parameters, as they would from the scheduler.
        patch.setattr(runner.processor, "validate_params", lambda _: None)
        twins = runner.admit(params)
    ranks = [generate(type(runner)(), lambda _: FLAT, each) for each in (sequences, twins)]
    first, second = ([tuple(each.output) for each in rank] for rank in ranks)
    assert first == second
    return first


@pytest.mark.parametrize("n", [1, 6])
@pytest.mark.parametrize(
    ("config", "options"),
    [({}, {"top_p": 0.9}), ({"mirostat": {"tau": 20}}, {}), ({}, {"spread": True})],
    ids=["top_p", "mirostat", "spread"],
)
def test_unseeded_draws_agree_between_ranks_and_differ_between_samples(runner, config, options, n):
    params = request(config, n=n, max_tokens=6, **options)
    assert len({*texts(runner, params), *texts(runner, params)}) == 2 * n


def test_draws_without_state_need_neither_a_stand_in_seed_nor_admission(runner):
    params = request({}, n=3, max_tokens=6, top_p=0.9)
    assert len({*texts(runner, params, admits=False)}) == 3
    assert [each.params.seed for each in runner.admit(params)] == [None] * 3


def test_children_on_different_replicas_differ(runner, monkeypatch):
    children, parallel = (
        runner.admit(request({}, n=2, max_tokens=6, top_p=0.9)),
        front_end().vllm_config.parallel_config,
    )
    for index, child in enumerate(children):
        monkeypatch.setattr(parallel, "data_parallel_index", index)
        generate(type(runner)(), lambda _: FLAT, [child])
    assert children[0].output != children[1].output


def test_under_torchrun_the_ranks_own_front_ends_agree(runner, monkeypatch):
    parallel = front_end().vllm_config.parallel_config
    monkeypatch.setattr(parallel, "distributed_executor_backend", "external_launcher")

    def new_rank():
        monkeypatch.setattr(_engine, "_chance_by_front_end", {})
        options = [{"top_p": 0.9}, {"spread": True}] * 2
        return [texts(runner, request({}, max_tokens=6, **each))[0] for each in options]

    first = new_rank()
    assert new_rank() == first and len({*first}) == 4
