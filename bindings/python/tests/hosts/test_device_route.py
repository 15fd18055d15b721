"""The route for accelerators, on CPU tensors. It must give the whole row's result."""

import numpy as np
import pytest
import torch

import libcomposimplex as csx
from libcomposimplex._device import best_tokens
from libcomposimplex._tensors import Row, Solver

NARROW = [
    "best_of_k",
    "best_of_k_diversity",
    {"top_k": 1},
    {"top_k": 40, "top_p": 0.9, "temperature": 0.8},
    {"top_k": 50, "regularizers": ["kl", "diversity"], "chooser": "argmax"},
    {"top_k": 5, "logit_bias": {0: 60, 49000: 55, 260: "-inf", 253: -30}},
    {"top_k": 5, "repetition_penalty": 9, "penalty_window": -1},
    {"top_k": 5, "presence_penalty": -40},
]
WITH_TOTALS = [
    {"top_p": 0.9},
    {"top_p": 0.95, "temperature": 0.6, "min_p": 0.01},
    {"top_p": 0.5, "temperature": 0.01},
    {"top_p": 0.8, "repetition_penalty": 1.3},
    {"top_p": 0.8, "logit_bias": {49000: 25, 260: "-inf"}, "regularizers": ["kl", "coverage"]},
    {"min_p": 0.05},
    {"min_p": 0.1, "temperature": 1.5, "typical_p": 0.9},
    {"min_p": 0.05, "presence_penalty": -40},
]
LATER_EDITS = [
    {"top_k": 5, "dry": {"multiplier": 30, "allowed_length": 1}},
    {"top_k": 2, "no_repeat_ngram": 2},
    {"top_k": 2, "sequence_bias": [{"tokens": [7, 49000], "bias": 60}]},
    {"top_k": 2, "banned_sequences": [[7, 260], [253]]},
    {"top_k": 5, "presence_penalty": 30, "penalties_skip_prompt": ["presence"]},
    {"top_k": 30, "min_p": 0.9, "min_keep": 9, "xtc": {"probability": 0.5, "threshold": 0.05}},
    {"top_k": 30, "dynamic_temperature": {"range": 0.5}},
    {"support": [{"type": "top_k", "value": 9}, "penalties"], "presence_penalty": -40},
]


def solved(logits, configs, vocab=None, seed=None, metrics=False):
    rows = []
    for index, decoder in enumerate(map(csx.Decoder, configs)):
        reads = decoder.needs(logits.shape[1]).history
        best = logits[index].topk(6).indices.tolist()
        history = [7, *best[:3], 48000, 7, *best[3:], 7] if reads else []
        rows.append(
            Row(index, decoder, np.array(history, np.int64), seed, index, len(history) // 3)
        )
    solver = Solver(logits.clone(), vocab or logits.shape[1], metrics)
    solver.solve(rows)
    return solver


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("seed", [None, 5])
def test_candidates_give_the_whole_rows_result(recorded, as_if_on_a_device, dtype, coarse, seed):
    logits = torch.from_numpy(recorded.round() if coarse else recorded).to(dtype)
    batches = [NARROW, LATER_EDITS] + [[config] * 8 for config in NARROW + LATER_EDITS]
    expected = [solved(logits, batch, 49100, seed, metrics=True) for batch in batches]
    moved = as_if_on_a_device()
    for batch, whole in zip(batches, expected, strict=True):
        narrow = solved(logits, batch, 49100, seed, metrics=True)
        assert not narrow.failures
        assert torch.equal(narrow.logits, whole.logits)
        assert narrow.metrics == whole.metrics
    assert len(moved) == len(batches) and max(moved) < 8 * 250 * 8


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("seed", [None, 5])
def test_top_p_and_min_p_move_lists(recorded, as_if_on_a_device, dtype, seed):
    logits = torch.from_numpy(recorded).to(dtype)
    batches = [WITH_TOTALS] + [[config] * 8 for config in WITH_TOTALS]
    expected = [solved(logits, batch, 49100, seed) for batch in batches]
    moved = as_if_on_a_device()
    for batch, whole in zip(batches, expected, strict=True):
        listed = solved(logits, batch, 49100, seed)
        assert not listed.failures and listed.tokens == whole.tokens
        assert torch.equal(listed.logits, whole.logits)
    assert len(moved) == len(batches) and max(moved) < 8 * 1060 * 8


@pytest.mark.parametrize("config", [{"top_p": 0.9, "temperature": 1.3}, {"min_p": 1e-4}])
def test_only_a_list_that_is_too_short_is_followed_by_its_row(recorded, as_if_on_a_device, config):
    logits = torch.from_numpy(recorded[[0, 0, 0]]) * torch.tensor([[3], [0.3], [3]])
    expected = solved(logits, [config] * 3).logits
    assert expected.isfinite().sum(1).gt(1024).tolist() == [False, True, False]
    moved = as_if_on_a_device()
    assert torch.equal(solved(logits, [config] * 3).logits, expected)
    assert moved[0] < 3 * 1030 * 8 and moved[1:] == [8 + 49152 * 4]


def test_a_total_leaves_out_what_half_precision_masks(as_if_on_a_device):
    logits = torch.full((1, 20000), torch.finfo(torch.float16).min, dtype=torch.float16)
    logits[0, :1000] = 0
    config = {"support": {"type": "top_p", "value": 0.02, "temperature": 1e9}}
    as_if_on_a_device()
    assert solved(logits, [config]).logits.isfinite().sum() == 20


@pytest.mark.parametrize(
    "config",
    [
        {"top_k": 2, "allowed_token_ids": [5, 900, 49000]},
        {"top_p": 0.99, "allowed_token_ids": [5, 900, 49000], "presence_penalty": 1},
        {"top_k": 2, "min_tokens": 50, "end_tokens": [260, 253, 724, 216]},
        {"top_p": 0.7, "min_tokens": 50, "end_tokens": [260, 253, 724, 216, 2]},
        {"top_k": 50, "chooser": "gumbel"},
        {"top_p": 0.8, "chooser": "gumbel"},
    ],
    ids=str,
)
def test_restrictions_and_gumbel_noise_need_no_whole_row(recorded, as_if_on_a_device, config):
    logits = torch.from_numpy(recorded)
    expected = solved(logits, [config] * 8, seed=3).logits
    moved = as_if_on_a_device()
    assert torch.equal(solved(logits, [config] * 8, seed=3).logits, expected)
    assert sum(moved) < 8 * 1060 * 8


@pytest.mark.parametrize("extra_ids", [0, 1])
@pytest.mark.parametrize("on_a_device", [False, True])
def test_a_second_row_crosses_only_where_the_first_does(
    recorded, as_if_on_a_device, on_a_device, extra_ids
):
    logits, second = torch.from_numpy(recorded), torch.from_numpy(recorded).roll(1, 0).bfloat16()
    configs = {
        0: {"top_k": 20, "guidance": 1},
        2: {"min_p": 0.1, "guidance": 0.5, "temperature": 0},
        3: {"top_p": 0.8, "regularizers": ["kl"], "base_distribution": "second_row"},
        5: {"guidance": -0.5},
    }
    rows = [Row(at, csx.Decoder(config), extra_ids=extra_ids) for at, config in configs.items()]
    expected = torch.zeros_like(logits)
    for row in rows:
        row.decoder.solve(logits[row.index], second=second[row.index], out=expected[row.index])
    moved = as_if_on_a_device() if on_a_device else []
    solver = Solver(logits, 49152, out=torch.zeros_like(logits), second=second)
    solver.solve(rows)
    assert not solver.failures
    torch.testing.assert_close(solver.out, expected, rtol=0, atol=1e-5)
    # One whole row of each, and three lists.
    assert sum(moved) < 49152 * 6 + 2100 * 10


@pytest.mark.parametrize(
    "config",
    [
        {"top_h": 0.5, "top_k": 3},
        {"top_k": 3, "min_keep": 9},
        {"top_k": 50, "mirostat": {"version": 1, "tau": 3}},
        {"top_k": 50, "mirostat": {"version": 2}, "dry": {"multiplier": 1, "allowed_length": 1}},
        {"top_k": 50, "adaptive_p": {"target": 0.1}},
        {"temperature": 0, "xtc": {"probability": 1, "threshold": 0.01}},
        {"temperature": 0, "dynamic_temperature": {"range": 3}},
    ],
)
def test_a_sampler_draws_the_same_sequence_on_either_route(recorded, as_if_on_a_device, config):
    decoder = csx.Decoder(config)
    whole, narrow = csx.Sampler(decoder, 1), csx.Sampler(decoder, 1)
    as_if_on_a_device()
    for row in torch.from_numpy(np.tile(recorded, (3, 1))):
        whole.next(row)
        Solver(row[None].clone(), len(row)).solve([Row(0, decoder, sampler=narrow)])
    assert narrow.tokens == whole.tokens


def test_ties_go_to_the_lowest_ids():
    logits = torch.randint(-1, 2, (50, 300), generator=torch.Generator().manual_seed(0)).float()
    logits[:, ::2] *= -1  # Both signs of zero.
    for count in (1, 7, 150, 300):
        expected = logits.sort(dim=1, descending=True, stable=True).indices[:, :count]
        assert torch.equal(best_tokens(logits, count).sort().values, expected.sort().values)


def test_a_row_moves_whole_only_if_no_short_list_can_decide_it(recorded, as_if_on_a_device):
    late_top_k = {"support": ["typical", "top_k"]}
    configs = ["best_of_k", {}, "greedy", late_top_k, {"top_k": 40000}]
    logits = torch.from_numpy(recorded)
    expected = solved(logits, configs).logits
    moved = as_if_on_a_device()
    assert torch.equal(solved(logits, configs).logits, expected)
    assert moved == [2 * (8 + 200 * 8) + 3 * (8 + 49152 * 4)]
    assert torch.equal(expected[5:], logits[5:])


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({"top_k": 40, "min_p": 0.05}, 328),
        ({"allowed_token_ids": list(range(40))}, 344),
        ({"top_p": 0.9}, 8240),
        ({}, 196616),
    ],
)
def test_the_bytes_that_a_row_moves(recorded, as_if_on_a_device, settings, size):
    config = csx.Decoder.from_settings("vllm", settings).config
    expected = solved(torch.from_numpy(recorded), [config]).logits
    moved = as_if_on_a_device()
    assert torch.equal(solved(torch.from_numpy(recorded), [config]).logits, expected)
    assert moved == [size]


def test_greedy_metrics_see_the_whole_row(recorded, as_if_on_a_device):
    as_if_on_a_device()
    metrics = solved(torch.from_numpy(recorded), ["greedy"], metrics=True).metrics
    assert metrics[0][csx.METRICS.index("support_size")] == 49152


@pytest.mark.parametrize("config", ["best_of_k", {"top_p": 0.8}, {"min_p": 0.1}], ids=str)
def test_special_logits(recorded, as_if_on_a_device, config):
    logits = torch.from_numpy(recorded)
    logits[0, 30000] = torch.nan
    logits[1] = -torch.inf
    logits[2, 100:] = -torch.inf
    logits[3, 1000::7] = torch.inf
    logits[4, 3:] = torch.finfo(torch.float32).min
    configs = [config] * 5 + [{"top_k": 3, "logit_bias": {60000: 1}}]
    whole = solved(logits, configs)
    as_if_on_a_device()
    narrow = solved(logits, configs)
    assert [rows for rows, _ in narrow.failures] == [[0, 1, 5]]
    assert torch.equal(narrow.logits.view(torch.int32), whole.logits.view(torch.int32))
    assert torch.equal(narrow.logits[5], logits[5])


@pytest.mark.parametrize("on_a_device", [False, True])
def test_samplers_and_decoders_share_a_batch_and_a_destination(
    recorded, as_if_on_a_device, on_a_device
):
    logits = torch.from_numpy(recorded)
    logits[6, 5] = torch.nan
    narrow = csx.Decoder({"top_k": 3, "temperature": 9, "presence_penalty": 20})
    decoders = [narrow, csx.Decoder({"top_p": 0.9})] * 2 + [narrow] * 4
    samplers = {index: csx.Sampler.spread(decoders[index], 1, index, 8) for index in (0, 3, 4, 6)}
    expected = torch.full_like(logits, 7)
    for index, sampler in samplers.items():
        sampler.extend(logits[index].topk(5).indices, "prompt")
    tokens = {index: samplers[index].sample(logits[index]) for index in (0, 3, 4)}
    for index, token in tokens.items():
        expected[index] = -torch.inf
        expected[index, token] = float(
            csx.run([samplers[index]], logits[index], token=True).log_prob[0]
        )
    for index in (1, 2, 5):
        decoders[index].solve(logits[index], history=[], out=expected[index])

    if on_a_device:
        as_if_on_a_device()
    solver = Solver(logits, 49152, out=torch.full_like(logits, 7))
    solver.solve([Row(i, decoders[i], sampler=samplers.get(i)) for i in range(7)])
    assert [rows for rows, _ in solver.failures] == [[6]]
    assert torch.equal(solver.out, expected)
    assert solver.tokens == tokens == {i: s.tokens[5] for i, s in samplers.items() if s.tokens[5:]}
