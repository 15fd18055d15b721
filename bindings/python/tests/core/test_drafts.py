"""Verifying a draft, by match and by rejection."""

import math
from collections import Counter

import numpy as np
import pytest
import torch

import libcomposimplex as csx

PLAIN = csx.Decoder()
Q = np.array([0.5, 0.3, 0.2], np.float32)
ROWS = np.log(np.tile(Q, (2, 1)))


@pytest.mark.parametrize("right", range(5))
def test_a_match_gives_the_text_of_plain_draws(recorded, right):
    config = {"temperature": 2, "frequency_penalty": 1, "mirostat": {"version": 2}}
    plain, verifier = csx.Sampler(config, 3), csx.Sampler(config, 3)
    expected = [plain.next(row) for row in recorded[: right + 1]]
    draft = (expected[:right] + [expected[right] + 1] * 4)[:4]
    assert verifier.verify(recorded[:5], draft) == (right, expected[right])
    assert verifier.tokens == expected
    assert verifier.save() == plain.save()


def test_no_draft_is_one_draw():
    for draft in ([], csx.Draft([], np.empty((0, 3), np.float32))):
        assert csx.Sampler(PLAIN, 7).verify(ROWS[0], draft)[0] == 0
    assert csx.Sampler(PLAIN, 7).verify(ROWS[0], []) == (0, PLAIN.sample(ROWS[0], 7))


def test_each_row_has_its_mask_and_candidates():
    ids, mask = [[7, 8, 9], [4, 5, 6]], np.eye(10, dtype=bool)[[9, 5]]
    assert csx.Sampler(PLAIN).verify(ROWS, [9], vocab=10, candidates=ids, mask=mask) == (1, 5)


@pytest.mark.parametrize(
    "described",
    [
        {"distributions": torch.tensor([[-math.inf, 0.5, 0.5]]).log_softmax(1)},
        {"distributions": np.array([0, 0.5, 0.5], np.float16), "form": "prob"},
        {"distributions": np.log(np.full(2, 0.5, np.float32)), "candidates": [2, 1]},
    ],
)
def test_rejection_keeps_q_and_accepts_the_overlap(described):
    seeds, drafter = 1000, np.array([-np.inf, 0, 0], np.float32)
    outcomes = Counter()
    for seed in range(seeds):
        sampler = csx.Sampler(PLAIN, seed)
        accepted, _ = sampler.verify(ROWS, csx.Draft([PLAIN.sample(drafter, seed)], **described))
        assert len(sampler.tokens) == accepted + 1
        outcomes[accepted, sampler.tokens[0]] += 1
    # All that is left after a rejection is token 0, which the drafter never gives.
    assert set(outcomes) == {(0, 0), (1, 1), (1, 2)}
    for (_, token), count in outcomes.items():
        assert abs(count - seeds * Q[token]) < 4 * math.sqrt(seeds * Q[token] * (1 - Q[token]))


def test_a_failure_changes_nothing():
    sampler = csx.Sampler("greedy", 1)
    before = sampler.save()
    with pytest.raises(csx.Error, match="row 1") as failure:
        sampler.verify(ROWS * np.array([[1], [np.nan]], np.float32), [0])
    assert failure.value.status == csx.Status.INVALID_LOGITS
    for draft in ([0, 0], [3], csx.Draft([0], ROWS)):
        with pytest.raises(csx.Error) as failure:
            sampler.verify(ROWS, draft)
        assert failure.value.status == csx.Status.INVALID_ARGUMENT
    with pytest.raises(ValueError, match="need its distributions"):
        sampler.verify(ROWS, csx.Draft([0], candidates=[0]))
    assert (sampler.tokens, sampler.save()) == ([], before)


def test_a_regularisers_exception_is_the_cause():
    decoder = csx.Decoder("regularizers: [kl, custom]", {"custom": lambda at: 1 // 0})
    with pytest.raises(csx.Error) as failure:
        csx.Sampler(decoder).verify(ROWS, [0])
    assert isinstance(failure.value.__cause__, ZeroDivisionError)


def test_many_sequences_are_verified_with_their_outputs(recorded):
    config, rows = {"temperature": 2, "frequency_penalty": 1}, recorded[:4]
    twins = [csx.Sampler(config, seed) for seed in range(3)]
    steps = [
        [csx.run([twin], row, advance=True, raw_log_prob=True, alternatives=2) for row in rows]
        for twin in twins
    ]
    texts = [twin.tokens for twin in twins]
    samplers = [csx.Sampler(config, seed) for seed in range(3)]
    wanted = {"log_prob": True, "raw_log_prob": True, "alternatives": 2}
    verdicts = csx.verify(
        [
            csx.Verification(samplers[0], rows, texts[0][:3], **wanted),
            csx.Verification(samplers[1], list(rows), [texts[1][0], 0, 0], **wanted),
            csx.Verification(samplers[2], rows, texts[2][:3], end_tokens=texts[2][2], **wanted),
        ]
    )
    assert [(v.accepted, v.has_ended) for v in verdicts] == [(3, False), (1, False), (2, True)]
    for verdict, sampler, text, own in zip(verdicts, samplers, texts, steps, strict=True):
        reached, results = own[: verdict.accepted + 1], verdict.results
        assert sampler.tokens == results.token.tolist() == text[: len(reached)]
        assert verdict.token == sampler.tokens[-1]
        assert results.log_prob.tolist() == [step.log_prob[0] for step in reached]
        assert results.raw_log_prob.tolist() == [step.raw_log_prob[0] for step in reached]
        assert results.alternatives[-1].tolist() == reached[-1].alternatives[0].tolist()
    assert csx.verify([]) == []


def test_a_grammar_is_asked_about_each_row_and_may_read_the_sampler():
    sampler, seen = csx.Sampler("greedy"), []
    sampler.extend([2], "prompt")

    def test(row, tokens):
        seen.append((row, sampler.tokens))
        return tokens != row

    [verdict] = csx.verify([csx.Verification(sampler, ROWS, [1], test=test)])
    assert (verdict.accepted, verdict.token) == (1, 0)
    assert seen[0] == (0, [2]) and seen[-1] == (1, [2]) and sampler.tokens == [2, 1, 0]


def test_a_sequence_that_fails_leaves_the_others_their_verdicts():
    broken, sound = csx.Sampler("greedy"), csx.Sampler("greedy")
    with pytest.raises(csx.VerifyError, match="sequence 0") as failure:
        csx.verify(
            [
                csx.Verification(
                    broken, ROWS, [0], test=lambda row, tokens: tokens >= 1 // (1 - row) - 1
                ),
                csx.Verification(sound, ROWS, [0]),
            ]
        )
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    found = [(v.status, v.token, len(v.results)) for v in failure.value.verdicts]
    assert found == [(csx.Status.CALLBACK_FAILED, -1, 0), (csx.Status.OK, 0, 2)]
    assert (broken.tokens, sound.tokens) == ([], [0, 0])
    with pytest.raises(csx.Error, match="twice"):
        csx.verify([csx.Verification(sound, ROWS, [0])] * 2)


def test_an_interrupt_in_a_grammar_passes_through():
    def test(row, tokens):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        csx.verify([csx.Verification(csx.Sampler("greedy"), ROWS, [0], test=test)])
