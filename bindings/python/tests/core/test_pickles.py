"""Release 1.0 wrote the files in pickles-1.0, and gave the answers that are expected here."""

import pytest

import libcomposimplex as csx


def test_a_decoder(recorded, from_release_1_0):
    tokens = from_release_1_0("decoder").sample(recorded, range(8))
    assert tokens.tolist() == [5806, 7042, 1805, 216, 5882, 15487, 3431, 724]


@pytest.mark.parametrize("name", ["new-sampler", "sampler"])
def test_a_sampler(recorded, from_release_1_0, name):
    sampler = from_release_1_0(name)
    if name == "new-sampler":
        sampler.accept([5, 6, 260, 24093])
    for row in recorded:
        sampler.accept(sampler.sample(row))
    assert sampler.seed == 2**63 + 5
    assert sampler.tokens == [5, 6, 260, 24093, 9419, 6660, 2242, 216, 5882, 46320, 1147, 17870]


def test_an_error_with_its_results(from_release_1_0):
    error = from_release_1_0("row-error")
    assert error.status == csx.Status.INVALID_LOGITS
    assert error.results.token.tolist() == [-1, 1]
    assert error.results.sparse[1].tolist() == [(1, 1.0)]
