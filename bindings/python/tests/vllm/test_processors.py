"""What both processors do to one batch."""

import pytest
import torch
from expected_rows import PENALISED, assert_rows, solved
from simulation import END, PROMPT, OnDevice, V2Runner, generate, request

import libcomposimplex as csx


def test_rows_follow_their_slots_and_a_reused_slot_forgets(logits):
    runner, configs = V2Runner(), ["best_of_k", None, {"top_k": 2}, "greedy"]
    batch = [runner.admit(request(config))[0] for config in configs]
    assert [runner.add(sequence) for sequence in batch] == [True, False, True, True]
    assert_rows(runner.apply(logits, batch[::-1]), logits, configs[::-1])
    runner.remove(batch[0])
    assert_rows(runner.apply(logits, [runner.start(request()), batch[3]]), logits, [None, "greedy"])


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
def test_each_draft_row_sees_the_drafts_before_it(logits, device):
    logits = logits[0].repeat(7, 1)
    a, b, c, d = logits[0].topk(4).indices.tolist()
    runner, configs = V2Runner(*device), [PENALISED, None, PENALISED, "best_of_k"]
    batch = [runner.start(request(config), [a, b]) for config in configs]
    actual = runner.apply(logits, batch, {batch[1]: [a], batch[2]: [c, d]})
    histories = [[a, b], (), (), [a, b], [a, b, c], [a, b, c, d], ()]
    assert_rows(actual, logits, [PENALISED, None, None, *[PENALISED] * 3, "best_of_k"], histories)


def test_a_step_waits_for_the_device_once_and_only_for_a_config(runner, logits):
    runner, worst = type(runner)(OnDevice.wrap), int(logits[1].argmin())
    # Two tokens rise from far down. Only the device knows that one of them is in the history.
    rising = {"top_k": 30, "presence_penalty": -90, "logit_bias": {48000: 90}}
    configs = [None, rising, {"top_p": 0.9, "repetition_penalty": 2}, PENALISED]
    history = [*logits.argmax(1).tolist(), worst]
    batch = [runner.start(request(config), [0, *history]) for config in configs]
    for sequence in batch:
        # An image's placeholder.
        sequence.prompt[0] = -200

    runner.apply(logits, batch[:1])
    assert OnDevice.waits == []
    actual = runner.apply(logits, batch)
    [(name, moved)] = OnDevice.waits
    # About a thousand candidates for top-p, and a few of the others, each with its id.
    assert name == "cpu" and moved < 1200 * 8
    assert_rows(actual, logits, configs, [history] * 4)
    assert actual[1, worst] > -torch.inf and actual[1, 48000] > -torch.inf


@pytest.mark.parametrize(
    ("own", "scale", "most_bytes"),
    [
        ({"top_k": 40, "min_p": 0.05}, 1, [44 * 8]),
        ({"top_p": 0.9}, 1, [1035 * 8]),
        ({"min_p": 0.05}, 1, [1035 * 8]),
        ({"top_p": 0.9}, 0.2, [1035 * 8, 49154 * 4]),
    ],
    ids=str,
)
def test_only_a_row_that_is_too_flat_crosses_whole(runner, logits, own, scale, most_bytes):
    runner, logits = type(runner)(OnDevice.wrap), logits * scale
    actual = runner.apply(logits, [runner.start(request({}, skip_clone=True, **own))])
    assert [name for name, _ in OnDevice.waits] == ["cpu"] * len(most_bytes)
    assert all(moved <= most for (_, moved), most in zip(OnDevice.waits, most_bytes))
    assert_rows(actual, logits, [own])


@pytest.mark.parametrize("window", [-1, 2, 4])
def test_a_penalty_knows_where_the_prompt_ends(runner, logits, window):
    config = {
        "presence_penalty": 3,
        "penalties_skip_prompt": ["presence"],
        "penalty_window": window,
    }
    a, b, c, d, e = logits[0].topk(5).indices.tolist()
    sequence = runner.start(request(config), [a, b], [c, d, e])
    sequence.prompt.insert(1, -200)
    runner.remove(sequence)
    runner.add(sequence)
    same = {"presence_penalty": 3, "penalty_window": window}
    assert_rows(runner.apply(logits, [sequence]), logits, [same], [[c, d, e]])


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
@pytest.mark.parametrize(
    "edit",
    [
        {"dry": {"multiplier": 2}},
        {"no_repeat_ngram": 3},
        {"xtc": {"probability": 0.5, "threshold": 0.01}, "dynamic_temperature": {"range": 0.5}},
        {"sequence_bias": [{"tokens": [7, 48000], "bias": 90}]},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_the_samplers_without_state_see_the_whole_sequence(runner, logits, edit, device):
    runner, config, best = type(runner)(*device), {"top_k": 8, **edit}, int(logits[0].argmax())
    sequence = runner.start(request(config), [5, 6, 7, best, 5], [6, 7])
    actual = runner.apply(logits, [sequence])
    assert_rows(actual, logits, [config], [sequence.tokens])
    assert not torch.equal(actual[0], solved({"top_k": 8}, logits[0]))


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
@pytest.mark.parametrize("spread", [None, True])
def test_a_placeholder_does_not_join_its_neighbours(runner, monkeypatch, spread, device):
    monkeypatch.setenv("COMPOSIMPLEX_VLLM_VOCAB", "49000")
    runner, rows = type(runner)(*device), torch.zeros(2, 49152)
    rows[:, 2], rows[:, 3], rows[:, 49000] = 2, 1, 9
    config = {"no_repeat_ngram": 2, "top_k": 1}
    prompts = [1, 49100, 2, 1], [49100, 1, 2, 1]
    batch = [runner.start(request(config, spread), prompt) for prompt in prompts]
    actual = runner.apply(rows, batch).as_subclass(torch.Tensor)
    assert actual.isfinite().nonzero().tolist() == [[0, 2], [1, 3]]


def test_the_requests_temperature_is_undone(runner, logits):
    sequence = runner.start(request("best_of_k", temperature=0.25))
    assert_rows(runner.apply(logits, [sequence]) / 0.25, logits, ["best_of_k"])


def penalised(params, row, prompt, output):
    """The row after vLLM's penalties alone."""
    row, seen = row.clone(), list(set(prompt + output))
    scale = params.repetition_penalty
    row[seen] = torch.where(row[seen] > 0, row[seen] / scale, row[seen] * scale)
    for token in set(output):
        row[token] -= params.presence_penalty + params.frequency_penalty * output.count(token)
    return row


def sampled_from(runner, vllms_distribution, params, row, prompt=PROMPT, output=()):
    """The distribution of the next token, after all that vLLM does before and after us."""
    sequence = runner.start(params, prompt, output)
    if not runner.penalises_last:
        row = penalised(sequence.params, row, prompt, list(output))
    [row] = runner.apply(row[None], [sequence])
    runner.remove(sequence)
    return vllms_distribution(sequence.params, row, prompt, output, penalises=runner.penalises_last)


@pytest.mark.parametrize(
    "own",
    [
        {"top_k": 5},
        {"top_p": 0.8, "temperature": 0.7},
        {"top_k": 40, "top_p": 0.9, "min_p": 0.05, "temperature": 1.5},
        {"repetition_penalty": 1.3, "top_k": 20},
        {"presence_penalty": 1.5, "frequency_penalty": 0.5, "top_p": 0.9},
    ],
    ids=str,
)
def test_the_objective_is_solved_on_the_tokens_that_vllm_would_keep(
    runner, vllms_distribution, logits, own
):
    for row in logits[:3]:
        best = row.topk(4).indices.tolist()
        prompt, output = best[:2], [best[1], best[2], best[2]]
        kept = vllms_distribution(request(**own), row, prompt, output) > 0
        expected = penalised(request(**own), row, prompt, output).masked_fill(~kept, -torch.inf)
        csx.Decoder("best_of_k").solve(expected)
        params = request("best_of_k", skip_clone=True, **own)
        actual = sampled_from(runner, vllms_distribution, params, row, prompt, output)
        assert (actual - expected.exp()).abs().sum() < 1e-4


def test_a_callers_own_filters_stay_as_given_and_act_once(runner, vllms_distribution):
    row = torch.full((49152,), -torch.inf)
    row[10:14] = torch.tensor([0.5, 0.3, 0.15, 0.05]).log()
    # Top-p keeps three tokens. A second cut, of the sharpened q, would leave two.
    same, drawn = csx.Decoder({"temperature": 0.6, "top_k": 3}), set()
    for seed in range(30):
        params = request({"temperature": 0.6}, top_p=0.85, seed=seed)
        [token] = sampled_from(runner, vllms_distribution, params, row).nonzero()[:, 0].tolist()
        assert (token, params.top_p) == (same.sample(row, seed), 0.85)
        drawn.add(token)
    assert drawn == {10, 11, 12}


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
def test_gumbel_noise_follows_the_requests_seed_and_step(runner, logits, device):
    config, logits[:, :3] = {"top_p": 0.9, "chooser": "gumbel"}, -torch.inf
    runner, decoder, texts = type(runner)(*device), csx.Decoder(config), [[], []]

    def model(tokens):
        return logits[hash(tuple(tokens)) % len(logits)]

    for seed, text in enumerate(texts, 7):
        text += (decoder.sample(model(PROMPT + text), seed, step) for step in range(8))
    sequences = runner.admit(request(config, seed=7, n=2, max_tokens=8))
    assert [each.output for each in generate(runner, model, sequences, trouble=1)] == texts
    unseeded = generate(runner, model, runner.admit(request(config, n=3, max_tokens=8)))
    assert len({tuple(each.output) for each in unseeded}) == 3


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
@pytest.mark.parametrize("spread", [None, True])
def test_a_configs_minimum_counts_the_output_and_bans_vllms_end_tokens(runner, spread, device):
    row = torch.zeros(49152)
    row[END], row[9], row[700], row[504] = 5, 4, 3, 2
    config = {"temperature": 0, "min_tokens": 3, "allowed_token_ids": [END, 9, 504]}
    runner = type(runner)(*device)
    for trouble in (None, 0, 1):
        sequences = runner.admit(request(config, spread, stop_token_ids=[9]))
        assert generate(runner, lambda _: row, sequences, trouble)[0].output == [504] * 3 + [END]


def test_vllms_own_minimum_and_allowed_tokens_are_left_to_vllm(runner, logits):
    # Here vLLM has not applied them, so a row that showed them would have got them from us.
    params = request({}, min_tokens=5, allowed_token_ids=[END, 7])
    assert_rows(runner.apply(logits, [runner.start(params)]), logits, [{"top_k": 0}])
