"""Regularisers that the operator registers, and that a request can only name."""

import pytest
import torch
from simulation import PROMPT, OnDevice, V2Runner, generate, request

import libcomposimplex as csx
from libcomposimplex.vllm import FAILED

SEEN = set()


@csx.regularizer(sum_over_tokens=True, history=3)
def square(at):
    SEEN.add((at.row, at.step, tuple(at.history.tolist()), at.prompt_length))
    return 9 * at.q


def broken(at):
    raise RuntimeError("it has a bug")


def config(name):
    return {"top_k": 8, "regularizers": ["kl", {"type": "custom", "name": name}]}


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    entries = f"square={__name__}:square, broken={__name__}:broken"
    monkeypatch.setenv("COMPOSIMPLEX_VLLM_REGULARIZERS", entries)
    SEEN.clear()


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
def test_a_term_sees_vllms_row_the_step_and_the_history(runner, logits, device):
    runner = type(runner)(*device)
    batch = [
        runner.start(request()),
        runner.start(request(config("square")), [5, 6], [7, 8]),
        runner.start(request("greedy")),
        runner.start(request(config("square"), top_k=20), [9]),
    ]
    actual = runner.apply(logits, batch).as_subclass(torch.Tensor)
    assert SEEN == {(1, 2, (6, 7, 8), 1), (3, 0, (9,), 1)}
    csx.Decoder(config("square"), {"square": square}).solve(logits, history=[[]] * 8)
    assert torch.equal(actual[1::2], logits[1:4:2])


def test_a_draft_row_has_its_own_step_and_history(logits):
    runner = V2Runner()
    sequence = runner.start(request(config("square")), [5])
    runner.apply(logits, [sequence], {sequence: [6]})
    assert SEEN == {(0, 0, (5,), 1), (1, 1, (5, 6), 1)}


@pytest.mark.parametrize("name", ["other", f"{__name__}:square"])
def test_a_request_can_name_only_what_is_registered(runner, name):
    with pytest.raises(ValueError, match=name):
        runner.admit(request(config(name)))


def test_a_term_that_raises_ends_only_its_request(runner, logits, caplog):
    sequences = [
        runner.admit(request(config(name), max_tokens=5, ignore_eos=True), PROMPT)[0]
        for name in ("broken", "square")
    ]
    failed, other = generate(runner, lambda _: logits[0], sequences)
    assert (failed.stop_reason, other.finish_reason) == (FAILED, "length")
    assert "it has a bug" in caplog.text


@pytest.mark.parametrize("entries", ["os:getcwd", "a=os:getcwd,a=os:getcwd", "a=os:no_such_name"])
def test_a_bad_registry_stops_the_engine_from_starting(runner, monkeypatch, entries):
    monkeypatch.setenv("COMPOSIMPLEX_VLLM_REGULARIZERS", entries)
    with pytest.raises(ValueError, match="COMPOSIMPLEX_VLLM_REGULARIZERS"):
        type(runner)()
