"""Each release wrote the files in its folder, and gave the answers that are expected here."""

import pickle
from pathlib import Path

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


def test_a_decoder_with_a_key_that_its_release_passed_over():
    stored = Path(__file__).parents[1] / "pickles-1.1" / "key-beside-sampler.pickle"
    from_json, from_yaml = pickle.loads(stored.read_bytes())
    assert from_json.config == csx.Decoder({"top_k": 2}).config
    assert from_yaml.config == csx.Decoder({"top_k": 2, "min_p": 5e-4}).config
