"""What is solved in place, and what is refused."""

import numpy as np
import pytest
import torch

import libcomposimplex as csx

DECODER = csx.Decoder({"temperature": 0.5})
LOG_Q = [-2.1269, -0.1269]


@pytest.mark.parametrize(
    "make",
    [
        lambda values: np.array(values, np.float32),
        lambda values: np.array(values, np.float16),
        lambda values: torch.tensor(values, dtype=torch.float32),
        lambda values: torch.tensor(values, dtype=torch.float16),
        lambda values: torch.tensor(values, dtype=torch.bfloat16),
    ],
)
def test_a_view_is_solved_in_its_owners_memory(make):
    owner = make([[7, 0, 1, 7]] * 3)
    DECODER.solve(owner[::2, 1:3])
    solved = pytest.approx([7, *LOG_Q, 7], rel=1e-2)
    assert owner.tolist() == [solved, [7, 0, 1, 7], solved]


def read_only():
    array = np.zeros(4, np.float32)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("logits", "error", "message"),
    [
        (read_only(), ValueError, "read-only"),
        (np.zeros(8, np.float32)[::2], ValueError, "contiguous"),
        (np.zeros((2, 4), np.float32)[::-1], ValueError, "contiguous"),
        (np.zeros((3, 4), np.float32).T, ValueError, "contiguous"),
        (np.zeros(17, np.uint8)[1:].view(np.float32), ValueError, "aligned"),
        (torch.zeros(4).expand(2, 4), ValueError, "contiguous"),
        (torch.zeros(4, requires_grad=True), ValueError, "detach"),
        (torch.zeros(4, device="meta"), ValueError, "on the CPU"),
        (np.zeros((1, 1, 4), np.float32), ValueError, "shape"),
        (np.zeros(0, np.float32), ValueError, "at least one"),
        (np.zeros(4), TypeError, "float64"),
        (np.zeros(4, ">f4"), TypeError, "float32"),
        ([0.0, 1.0], TypeError, "list"),
    ],
)
def test_what_would_need_a_copy_is_refused(logits, error, message):
    with pytest.raises(error, match=message):
        DECODER.solve(logits)


def test_a_read_only_array_can_be_sampled():
    assert csx.Decoder("greedy").sample(read_only(), seed=0) == 0


def test_a_bad_row_is_untouched_and_the_rest_are_solved():
    logits = np.array([[0, np.nan], [0, 1]], np.float32)
    with pytest.raises(csx.RowError, match="row 0") as failure:
        DECODER.solve(logits)
    assert failure.value.results.status.tolist() == [csx.Status.INVALID_LOGITS, csx.Status.OK]
    np.testing.assert_allclose(logits, [[0, np.nan], LOG_Q], atol=1e-4)


def test_boolean_and_packed_masks_agree(recorded):
    allowed = np.random.default_rng(0).random(recorded.shape) < 0.1
    packed = np.packbits(allowed, axis=1, bitorder="little").view(np.int32)
    by_words = recorded.copy()
    DECODER.solve(recorded, mask=allowed)
    DECODER.solve(by_words, mask=torch.from_numpy(packed))
    assert np.array_equal(recorded, by_words)
    assert np.array_equal(np.isfinite(recorded), allowed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mask": np.ones(1, np.uint32)}, "covers 32 tokens"),
        ({"mask": np.ones((3, 40), bool)}, "2 rows"),
        ({"seed": [1]}, "each of 2 rows"),
        ({"seed": [1, -1]}, "from 0"),
        ({"history": [[1]]}, "1 histories for 2 rows"),
        ({"candidates": np.zeros((2, 3), int), "vocab": 50}, "shape"),
    ],
)
def test_lengths_are_checked_before_the_library_reads(arguments, message):
    with pytest.raises(ValueError, match=message):
        csx.run(DECODER, np.zeros((2, 40), np.float32), **arguments)


def greedy_under(mask, logits=range(6), **arguments):
    return csx.Decoder("greedy").sample(np.array(logits, np.float32), 0, mask=mask, **arguments)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.uint8, torch.bool])
def test_a_mask_of_zeros_and_ones_has_a_flag_for_each_token(dtype):
    flags = torch.tensor([1, 0, 0, 0, 1, 0], dtype=dtype)
    assert greedy_under(flags) == 4
    assert greedy_under(flags, vocab=4) == 0
    assert greedy_under(flags, range(9), vocab=6) == 4


@pytest.mark.parametrize(
    ("words", "tokens", "token"),
    [([0b10001], 6, 4), ([1], 6, 0), ([1, 0], 6, 0), ([17, 0, 0, -1], 6, 4), ([0, 1, 0], 70, 32)],
)
def test_packed_words_may_be_padded_and_may_be_zeros_and_ones(words, tokens, token):
    assert greedy_under(np.array(words, np.int32), range(tokens)) == token


@pytest.mark.parametrize("mask", [[1, 0, 0, 0, 1], [1, 0, 0, 0, 1, 0, 0], [-1, 0, 0, 0, -1, 0]])
def test_integers_that_could_be_flags_or_words_are_refused(mask):
    with pytest.raises(ValueError, match="6 booleans, or 1 words"):
        greedy_under(np.array(mask, np.int32))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_backward_refuses_values_that_were_overwritten(dtype):
    y = torch.zeros(2, 4, dtype=dtype, requires_grad=True).exp()
    DECODER.sample(y, seed=[1, 2])
    DECODER.solve(y.detach().clone())
    y.sum().backward(retain_graph=True)
    DECODER.solve(y.detach()[1])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_an_inference_tensor_is_solved():
    with torch.inference_mode():
        logits = torch.tensor([0.0, 1.0])
    DECODER.solve(logits)
    assert logits.tolist() == pytest.approx(LOG_Q, abs=1e-4)


@pytest.mark.parametrize("scalar", [torch.tensor, np.array, np.int16])
def test_a_scalar_of_any_library_is_a_number(recorded, scalar):
    sampler = csx.Sampler(DECODER, scalar(7))
    sampler.accept(scalar(3))
    sampler.accept([scalar(4), scalar(5)])
    assert (sampler.seed, sampler.tokens) == (7, [3, 4, 5])
    expected = DECODER.sample(recorded, range(8), 3, vocab=900)
    assert (DECODER.sample(recorded, range(8), scalar(3), vocab=scalar(900)) == expected).all()
    search = csx.BeamSearch(scalar(1), scalar(5), end_tokens=scalar(1))
    search.step(np.array([0, 9], np.float32))
    assert search.finished[0].tokens == [1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("form", [None, "prob"])
def test_out_gets_what_the_logits_would(recorded, dtype, form):
    logits = torch.from_numpy(recorded).to(dtype).requires_grad_()
    expected, owner = logits.detach().clone(), torch.full((8, 49160), 7, dtype=dtype)
    csx.run(DECODER, expected, vocab=49000, overwrite=form or "log_prob")
    csx.run(DECODER, logits, vocab=49000, overwrite=form, out=owner[:, :49152])
    assert torch.equal(owner[:, :49152], expected)
    assert (owner[:, 49152:] == 7).all()
    assert torch.equal(logits, torch.from_numpy(recorded).to(dtype))


def test_a_bad_row_leaves_its_out_untouched():
    out = np.full((2, 2), 7, np.float32)
    with pytest.raises(csx.RowError):
        DECODER.solve(np.array([[0, np.nan], [0, 1]], np.float32), out=out)
    np.testing.assert_allclose(out, [[7, 7], LOG_Q], atol=1e-4)


def test_out_is_the_logits_or_apart_from_them_and_like_them():
    owner = np.array([0, 1, 2], np.float32)
    for out in (np.zeros(3, np.float32), np.zeros((1, 2), np.float32), np.zeros(2, np.float16)):
        with pytest.raises(ValueError, match="shape and type"):
            DECODER.solve(owner[:2], out=out)
    with pytest.raises(ValueError, match="overlap"):
        DECODER.solve(owner[:2], out=owner[1:])
    DECODER.solve(owner[:2], out=owner[:2])
    np.testing.assert_allclose(owner, [*LOG_Q, 2], atol=1e-4)


def test_backward_refuses_an_out_that_was_overwritten():
    y = torch.zeros(4, requires_grad=True).exp()
    DECODER.solve(torch.zeros(4), out=y.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
