import pickle
from pathlib import Path

import numpy as np
import pytest

from libcomposimplex import _device


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parents[3]


@pytest.fixture
def recorded(repository):
    """Eight rows of SmolLM2's logits."""
    return np.fromfile(repository / "data" / "smollm2.f32", "<f4").reshape(8, -1)


@pytest.fixture
def from_release_1_0():
    """Loads a pickle that that release wrote."""
    folder = Path(__file__).with_name("pickles-1.0")
    return lambda name: pickle.loads((folder / f"{name}.pickle").read_bytes())


@pytest.fixture
def as_if_on_a_device(monkeypatch):
    """Call it to send CPU tensors down the accelerators' route. It lists each copy's bytes."""
    moved = []

    def to_host(tensor):
        moved.append(tensor.nbytes)
        return tensor.clone()

    def switch():
        monkeypatch.setattr(_device, "is_on_host", lambda tensor: False)
        monkeypatch.setattr(_device, "to_host", to_host)
        return moved

    return switch
