"""Finding a grammar mask by testing only the best tokens."""

import signal

import numpy as np
import pytest
import torch

import libcomposimplex as csx


def solved(sampler, row, mask):
    q = np.empty_like(row)
    csx.run([sampler], row, mask=mask, out=q, overwrite="prob")
    return q


def tokens_of(words):
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")).tolist()


@pytest.mark.parametrize("config", ["best_of_k", "{top_k: 5, presence_penalty: 9}", "min_p: 0.05"])
def test_few_tests_give_the_q_of_the_full_mask(recorded, config):
    row, sampler, tested = recorded[0], csx.Sampler(config), []
    sampler.extend(np.argsort(row)[-8:], "prompt")

    def is_odd(tokens):
        tested.append(tokens)
        return tokens % 2 == 1

    mask = sampler.find_mask(row, is_odd)
    tested = np.concatenate(tested)
    assert len(set(tested)) == len(tested) < len(row) // 10
    assert tokens_of(mask) == sorted(tested[tested % 2 == 1])
    full = np.arange(len(row)) % 2 == 1
    assert np.abs(solved(sampler, row, mask) - solved(sampler, row, full)).sum() < 1e-4


def test_padding_and_a_known_mask_are_not_tested():
    row, known = torch.zeros(48, dtype=torch.bfloat16), np.arange(40) >= 30
    mask = csx.Sampler("{}").find_mask(row, lambda ids: [1] * len(ids), vocab=40, mask=known)
    assert tokens_of(mask) == list(range(30, 40))


def test_the_test_may_use_the_sampler():
    row, sampler = np.zeros(3, np.float32), csx.Sampler("{}", 1)
    mask = sampler.find_mask(row, lambda tokens: tokens == sampler.sample(row))
    assert tokens_of(mask) == [sampler.sample(row)]


@pytest.mark.parametrize("raised", [KeyError("grammar"), SystemExit(3)])
def test_what_the_test_raises_reaches_the_caller(raised):
    def fail(_tokens):
        raise raised

    with pytest.raises(type(raised)) as failure:
        csx.Sampler("{}").find_mask(np.zeros(3, np.float32), fail)
    assert failure.value is raised
    assert raised.__context__ is None


def test_ctrl_c_stays_ctrl_c():
    with pytest.raises(KeyboardInterrupt):
        csx.Sampler("{}").find_mask(
            np.zeros(3, np.float32), lambda _: signal.default_int_handler(signal.SIGINT, None)
        )


def test_mistakes_are_named():
    row, sampler = np.zeros(3, np.float32), csx.Sampler("{}")
    for wrong in (lambda tokens: True, lambda tokens: tokens[1:] > 0, lambda tokens: tokens):
        with pytest.raises(ValueError, match="each of 3 tokens"):
            sampler.find_mask(row, wrong)
    with pytest.raises(csx.Error) as failure:
        sampler.find_mask(row, lambda tokens: tokens < 0)
    assert failure.value.status == csx.Status.EMPTY_SUPPORT
    with pytest.raises(csx.Error, match="one"):
        sampler.find_mask(np.zeros((2, 3), np.float32), lambda tokens: tokens >= 0)
