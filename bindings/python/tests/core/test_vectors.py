"""The test vectors that every binding shares."""

import functools
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch

import libcomposimplex as csx

VECTORS = Path(__file__).resolve().parents[4] / "tests" / "vectors" / "vectors.txt"


class Case(dict):
    def reals(self, key):
        return np.array(self.get(key, "").split(), np.float32)

    def ints(self, key):
        return [int(word) for word in self.get(key, "").split()]

    def int(self, key):
        return int(self[key])

    def mask(self):
        return np.array(self.ints("mask"), np.uint32) if "mask" in self else None

    def assert_close(self, key, actual):
        assert list(actual) == pytest.approx(list(self.reals(key)), rel=1e-4, abs=1e-4), key


def check_row(case):
    bits = {key: np.array(case.ints(key), np.uint16) for key in ("f16", "bf16")}
    for row in (
        case.reals("logits"),
        bits["f16"].view(np.float16),
        torch.from_numpy(bits["bf16"]).view(torch.bfloat16),
    ):
        check_outputs(case, row)

    q = case.reals("logits")
    csx.Decoder(case["config"]).solve(q, **row_arguments(case))
    assert np.abs(np.exp(q) - case.reals("q")).sum() <= 1e-4
    if "mask" in case:
        check_found_mask(case)


def check_found_mask(case):
    sampler, q, vocab = csx.Sampler(case["config"]), case.reals("logits"), case.int("vocab")
    sampler.accept(case.ints("history"))
    mask = sampler.find_mask(q, lambda ids: case.mask()[ids // 32] >> ids % 32 & 1, vocab=vocab)
    csx.run([sampler], q, vocab=vocab, mask=mask, overwrite="prob")
    assert np.abs(q - case.reals("q")).sum() <= 1e-4


def row_arguments(case):
    return {"vocab": case.int("vocab"), "mask": case.mask(), "history": case.ints("history")}


def check_outputs(case, row):
    decoder, seed, given = csx.Decoder(case["config"]), case.int("seed"), row_arguments(case)
    steps = range(len(case.ints("tokens")))
    assert [decoder.sample(row, seed, step, **given) for step in steps] == case.ints("tokens")
    draws = [
        csx.run(decoder, row, seed=seed, step=step, token=True, raw_log_prob=True, **given)
        for step in steps
    ]
    case.assert_close("log_probs", [draw.log_prob[0] for draw in draws])
    case.assert_close("raw_log_probs", [draw.raw_log_prob[0] for draw in draws])

    results = csx.run(
        decoder, row, sparse=len(row), alternatives=3, rank_by="raw_model", metrics=True, **given
    )
    sparse, top = results.sparse[0], results.alternatives[0]
    assert sparse["id"].tolist() == case.ints("sparse")
    assert np.abs(sparse["prob"] - case.reals("q")[sparse["id"]]).sum() <= 1e-4
    assert top["id"].tolist() == case.ints("raw_top")
    case.assert_close("raw_top_log_probs", top["raw_log_prob"])
    case.assert_close("metrics", [column[0] for column in results.metrics.values()])


def prompted(case):
    make = csx.Sampler.spread if "spread" in case else csx.Sampler
    sampler = make(case["config"], case.int("seed"), *case.ints("spread"))
    sampler.accept(case.ints("prompt"))
    return sampler


def check_sampler(case):
    for draw in (csx.Sampler.next, lambda sampler, row: sampler.accept(sampler.sample(row))):
        sampler = prompted(case)
        for _ in case.ints("tokens"):
            draw(sampler, case.reals("logits"))
        assert sampler.tokens == case.ints("prompt") + case.ints("tokens")


def check_draft(case):
    sampler, draft = prompted(case), case.ints("draft")
    rows = np.tile(case.reals("logits"), (len(draft) + 1, 1))
    if "distribution" in case:
        draft = csx.Draft(draft, np.tile(case.reals("distribution"), (len(draft), 1)), form="prob")
    expected = list(zip(case.ints("accepted"), case.ints("tokens"), strict=True))
    assert [sampler.verify(rows, draft) for _ in expected] == expected


def check_edited(case):
    sampler, row, drawn = prompted(case), case.reals("logits"), []
    for edit in (
        lambda: None,
        lambda: sampler.undo(0),
        lambda: sampler.undo(4),
        lambda: sampler.forget(1, 4),
        sampler.redraw,
        lambda: setattr(sampler, "step", 100),
        lambda: setattr(sampler, "decoder", case["later_config"]),
    ):
        edit()
        drawn += [sampler.next(row) for _ in range(4)]
    assert (drawn, sampler.tokens) == (case.ints("tokens"), case.ints("history"))
    assert (sampler.prompt_length, sampler.step) == (case.int("prompt_length"), case.int("step"))


def check_list(case):
    names, figures = ("raw_log_total", "log_total", "ceiling"), map(float, case["totals"].split())
    bias = defaultdict(float)
    for token, value in zip(case.ints("bias_ids"), case.reals("bias_values"), strict=True):
        bias[token] += value
    solve = functools.partial(
        csx.run,
        csx.Decoder(case["config"]),
        case.reals("logits"),
        vocab=case.int("vocab"),
        candidates=case.ints("ids"),
        totals=csx.Totals(**dict(zip(names, figures, strict=True))),
        bias=bias,
        seed=case.int("seed"),
    )
    if "status" in case:
        with pytest.raises(csx.RowError) as failure:
            solve(token=True)
        assert failure.value.status == case.int("status")
        return
    q = np.empty_like(case.reals("q"))
    solve(out=q, overwrite="prob")
    assert np.abs(q - case.reals("q")).sum() <= 1e-4
    steps = range(len(case.ints("tokens")))
    draws = [solve(step=step, token=True, raw_log_prob=True) for step in steps]
    assert [draw.token[0] for draw in draws] == case.ints("tokens")
    case.assert_close("raw_log_probs", [draw.raw_log_prob[0] for draw in draws])


def check_second(case):
    decoder, row, seed = csx.Decoder(case["config"]), case.reals("logits"), case.int("seed")
    dense = case.reals("second")
    half = torch.from_numpy(np.array(case.ints("second_bf16"), np.uint16)).view(torch.bfloat16)
    listed = csx.Candidates(dense[::-1].copy(), np.arange(len(dense))[::-1])
    for second in (dense, half, listed):
        q, sampler = np.empty_like(row), csx.Sampler(decoder, seed)
        results = csx.run(decoder, row, second=second, out=q, overwrite="prob", metrics=True)
        assert np.abs(q - case.reals("q")).sum() <= 1e-4
        case.assert_close("metrics", [column[0] for column in results.metrics.values()])
        for step, token in enumerate(case.ints("tokens")):
            assert decoder.sample(row, seed, step, second=second) == token
            assert sampler.next(row, second=second) == token


def check_beam(case):
    table = case.reals("table").reshape(case.int("vocab"), -1)
    search = csx.BeamSearch(
        case.int("width"),
        case.int("max_length"),
        end_tokens=case.ints("end_tokens"),
        length_penalty=float(case["length_penalty"]),
        decoder=case.get("config"),
        prompt=case.ints("prompt"),
        seed=case.int("seed") if "seed" in case else None,
    )
    last = case.ints("prompt")[-1:]
    while search.live:
        _, last = search.step(table[last])
    found = search.finished
    assert [len(sequence.tokens) for sequence in found] == case.ints("lengths")
    assert [token for sequence in found for token in sequence.tokens] == case.ints("tokens")
    case.assert_close("log_probs", [sequence.log_prob for sequence in found])
    case.assert_close("scores", [sequence.score for sequence in found])


def check_error(case):
    if "logits" in case:
        decoder = csx.Decoder(case["config"])
        with pytest.raises(csx.RowError) as failure:
            decoder.sample(case.reals("logits"), 0, mask=case.mask())
    else:
        with pytest.raises(csx.ConfigError) as failure:
            csx.Decoder(case["config"])
    assert failure.value.status == case.int("status")
    assert case["message"] in str(failure.value)


CHECKS = {
    "row": check_row,
    "sampler": check_sampler,
    "draft": check_draft,
    "edited": check_edited,
    "list": check_list,
    "second": check_second,
    "beam": check_beam,
    "error": check_error,
}
CASES = [
    Case(line.partition(" ")[::2] for line in block.splitlines())
    for block in VECTORS.read_text(encoding="utf-8").strip().split("\n\n")
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_vector(case):
    CHECKS[case["case"].split()[0]](case)
