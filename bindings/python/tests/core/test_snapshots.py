"""Rendering a solved row, and comparing one with its text."""

from pathlib import Path

import numpy as np
import pytest
import torch

import libcomposimplex as csx

LOG_Q = torch.tensor([2.0, 1.0, 0.0]).log_softmax(0)
TEXT = "0: 0.6652\n1: 0.2447\nrest: 0.0900\n"


def test_any_array_of_one_row_is_rendered():
    for row in (LOG_Q, LOG_Q[None], LOG_Q.double().numpy(), LOG_Q.repeat_interleave(2)[::2]):
        assert csx.render_snapshot(row, max_tokens=2) == TEXT
    text = csx.render_snapshot(LOG_Q.bfloat16(), candidates=[70, 9, 800], digits=1)
    assert text == "70: 0.7\n9: 0.2\n800: 0.1\nrest: 0.0\n"


def test_a_difference_beyond_the_tolerance_is_an_assertion_error():
    moved = torch.tensor([2.0, 1.01, 0.0]).log_softmax(0)
    csx.assert_snapshot(moved, TEXT, tolerance=0.01)
    csx.assert_snapshot(LOG_Q.flip(0), TEXT, candidates=[2, 1, 0])
    with pytest.raises(AssertionError, match=r"0\.2447|0\.6652") as failure:
        csx.assert_snapshot(moved, TEXT)
    assert failure.value.status == csx.Status.SNAPSHOT_DIFFERS


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="one row"):
        csx.render_snapshot(LOG_Q.expand(2, 3))
    with pytest.raises(ValueError, match="2 candidates for 3"):
        csx.render_snapshot(LOG_Q, candidates=[1, 2])
    with pytest.raises(csx.Error) as failure:
        csx.render_snapshot(np.array([2, 1, 0], np.float32))
    assert failure.value.status == csx.Status.INVALID_LOGITS


def test_the_manual_shows_the_example_that_runs(repository):
    example = Path(__file__).with_name("test_snapshot_example.py").read_text(encoding="utf-8")
    assert example in (repository / "docs" / "snapshots.md").read_text(encoding="utf-8")
