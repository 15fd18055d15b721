"""Spread draws, Mirostat and adaptive-p, whose state must follow the tokens that vLLM keeps."""

import pytest
import torch
from simulation import PROMPT, SLOTS, VOCAB, OnDevice, V2Runner, front_end, generate, request

import libcomposimplex as csx
from libcomposimplex.vllm import FAILED

THREE = torch.full((VOCAB,), -torch.inf)
THREE[10:13] = torch.tensor([0.5, 0.25, 0.25]).log()
PENALISED = {"top_k": 3, "temperature": 0.5, "presence_penalty": 1, "penalty_window": 5}
MIROSTAT = {"top_k": 200, "mirostat": {"version": 2, "tau": 2, "eta": 1}}
ADAPTIVE = {"min_p": 0.02, "adaptive_p": {"target": 0.3, "decay": 0.5}}


@pytest.fixture
def model(logits):
    # The end token would cut the sequences short.
    logits[:, :3] = -torch.inf
    return lambda tokens: logits[hash(tuple(tokens)) % len(logits)]


def alone(sampler, model, count):
    """What the sampler generates with no vLLM."""
    sampler.extend(PROMPT, role="prompt")
    for _ in range(count):
        sampler.next(model(sampler.tokens))
    return sampler.tokens[len(PROMPT) :]


def first_tokens(runner, params):
    return [each.output[0] for each in generate(runner, lambda _: THREE, runner.admit(params))]


@pytest.mark.parametrize("seed", [None, 7, -3])
@pytest.mark.parametrize("skip_clone", [False, True])
def test_one_option_spreads_the_samples_of_n(runner, seed, skip_clone):
    params = request(spread=True, n=4, max_tokens=1, seed=seed, skip_clone=skip_clone)
    groups = {tuple(first_tokens(runner, params)) for _ in range(12)}
    assert all(sorted(group) == [10, 10, 11, 12] for group in groups)
    # Without a seed, each use of the same parameters is a new group.
    assert (len(groups) > 1) == (seed is None)
    params.extra_args = None
    assert runner.admit(params)[0].params.seed == seed


def test_without_a_config_the_draws_are_from_vllms_own_distribution(runner):
    # At this temperature the probabilities are 4/6, 1/6 and 1/6.
    params = request(spread=True, n=6, max_tokens=1, temperature=0.5)
    assert sorted(first_tokens(runner, params)) == [10, 10, 10, 10, 11, 12]
    params = request(spread=True, n=3, max_tokens=1, top_p=0.7)
    assert sorted(first_tokens(runner, params)) == [10, 10, 11]


def test_the_caller_can_name_the_member(runner, model):
    params = [request(PENALISED, [index, 3], seed=9, max_tokens=6) for index in range(3)]
    named = generate(runner, model, [runner.admit(each)[0] for each in params])
    whole = generate(runner, model, runner.admit(request(PENALISED, 1, seed=9, n=3, max_tokens=6)))
    assert [each.output for each in named] == [each.output for each in whole]


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
@pytest.mark.parametrize("config", [PENALISED, MIROSTAT, ADAPTIVE], ids=["plain", "mu", "adaptive"])
def test_preemptions_prefills_and_drafts_change_no_token(runner, model, config, device):
    runner, count = type(runner)(*device), 10
    for seed in range(2):
        samplers = [csx.Sampler.spread(config, seed, index, 64) for index in range(3)]
        params = [request(config, [index, 64], seed=seed, max_tokens=count) for index in range(3)]
        sequences = [runner.admit(each)[0] for each in params]
        if config is not PENALISED:
            samplers += [csx.Sampler(config, seed + index) for index in range(2)]
            sequences += runner.admit(request(config, seed=seed, n=2, max_tokens=count))
        generate(runner, model, sequences, trouble=seed)
        assert [each.output for each in sequences] == [alone(s, model, count) for s in samplers]


def test_a_step_with_drafts_and_state_waits_once(model):
    runner = V2Runner(OnDevice.wrap)
    sequence = runner.start(request(MIROSTAT, seed=1))
    expected = alone(csx.Sampler(MIROSTAT, 1), model, 3)
    rows = torch.stack([model(PROMPT + expected[:count]) for count in range(3)])
    actual = runner.apply(rows, [sequence], {sequence: expected[:2]})
    assert [name for name, _ in OnDevice.waits] == ["cpu"]
    assert actual.argmax(1).tolist() == expected


def test_unseeded_children_with_one_past_part_again_after_a_preemption(runner, model):
    def one_way_at_first(tokens):
        return model(tokens) if len(tokens) > len(PROMPT) + 4 else THREE.roll(len(tokens)) * 1e4

    params = request({"mirostat": {"version": 2, "tau": 9}}, n=3, max_tokens=18)
    sequences = runner.admit(params) + runner.admit(params)
    generate(runner, one_way_at_first, sequences, trouble=1)
    assert {each.finish_reason for each in sequences} == {"length"}
    assert len({tuple(each.output) for each in sequences}) == 6


def test_the_oldest_state_is_dropped_only_after_four_batches(runner, model):
    for others, stop_reason in [(4 * SLOTS - 1, None), (4 * SLOTS, FAILED)]:
        preempted = runner.start(request(spread=True, max_tokens=4))
        preempted.append(int(runner.apply(THREE[None], [preempted]).argmax()))
        runner.remove(preempted)
        generate(runner, model, runner.admit(request(spread=True, n=others, max_tokens=1)))
        assert generate(runner, model, [preempted])[0].stop_reason == stop_reason


def test_state_that_is_lost_fails_the_request(runner, model, caplog):
    # This one resumes on a worker that has never seen it.
    [moved] = runner.admit(request(MIROSTAT))
    moved.append(504)
    assert generate(runner, model, [moved])[0].stop_reason == FAILED
    assert "dropped" in caplog.text

    overridden = runner.start(request(spread=True))
    runner.apply(THREE[None], [overridden])
    overridden.append(504)
    [row] = runner.apply(THREE[None], [overridden])
    assert row.argmax() == front_end().tokenizer.encode(FAILED)[0]


@pytest.mark.parametrize(
    ("spread", "options", "message"),
    [
        (4, {"n": 4}, "true, false, or"),
        ("yes", {}, "true, false, or"),
        ([4, 4], {"seed": 1}, "true, false, or"),
        ([0, 4], {}, "the group's seed"),
        ([0, 4], {"seed": 1, "n": 4}, "n=1"),
        (True, {"n": 4097}, "4,?096"),
        (True, {"thinking_token_budget": 5}, "thinking_token_budget forces"),
        (True, {"trace_decode_token_ids": [5]}, "trace_decode_token_ids forces"),
    ],
)
def test_a_group_that_cannot_be_drawn_is_refused(runner, spread, options, message):
    with pytest.raises(ValueError, match=message):
        runner.processor.validate_params(request("best_of_k", spread, **options))
