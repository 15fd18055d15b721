"""Each release wrote the files in its folder, and gave the answers that are expected here."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import libcomposimplex as csx


def from_release(release: str, name: str) -> Any:
    stored = Path(__file__).parents[1] / f"pickles-{release}" / f"{name}.pickle"
    return pickle.loads(stored.read_bytes())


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
    from_json, from_yaml = from_release("1.1", "key-beside-sampler")
    assert from_json.config == csx.Decoder({"top_k": 2}).config
    assert from_yaml.config == csx.Decoder({"top_k": 2, "min_p": 5e-4}).config


@pytest.mark.parametrize(("release", "count"), [("1.1", 7), ("1.2", 9)])
def test_samplers_with_each_kind_of_state(release: str, count: int) -> None:
    """Each has a draw that it has not accepted.

    Beside it are that draw, its resolved config, and its tokens after 16 more in that release.
    """
    row = np.array([2, 1.5, 1, 0.5, 0, 0.25, 1.25, -1], np.float32)
    cases = from_release(release, "samplers")
    assert len(cases) == count
    for case in cases:
        sampler = case["sampler"]
        sampler.accept(case["drawn"])
        for _ in range(16):
            sampler.next(row)
        assert sampler.tokens == case["tokens"], case["config"]
        assert csx.Decoder(case["config"]).config == sampler.decoder.config


def test_a_decoder_with_a_custom_term() -> None:
    """The term's gradient is q, so the optimum is the row's projection on the simplex."""
    row = np.array([1, 0.5, -1], np.float32)
    from_release("1.2", "custom-decoder").solve(row)
    assert np.exp(row) == pytest.approx([0.75, 0.25, 0], abs=1e-4)


def test_an_admitted_decoder() -> None:
    decoder = from_release("1.2", "admitted-decoder")
    assert decoder.host_settings == {"response_format": "json"}
    assert decoder.config == csx.Decoder.from_settings("vllm", {"top_k": 2}).config
