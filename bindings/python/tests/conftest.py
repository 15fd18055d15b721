from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parents[3]


@pytest.fixture
def recorded(repository):
    """Eight rows of SmolLM2's logits."""
    return np.fromfile(repository / "data" / "smollm2.f32", "<f4").reshape(8, -1)
