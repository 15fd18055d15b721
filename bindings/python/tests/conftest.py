import pickle
import re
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
def own_decoder_page(repository, tmp_path, monkeypatch):
    """Saves the files of docs/own-decoder.md in the current folder, and lists its commands."""
    page = (repository / "docs" / "own-decoder.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    commands = []
    # A file's block comes after the words "In `NAME`:".
    for name, language, text in re.findall(r"(?s)(?:In\s`(\S+)`:\n\n)?```(\w+)\n(.*?)```", page):
        if name:
            Path(name).write_text(text, encoding="utf-8")
        else:
            assert language == "sh"
            commands += text.replace("\\\n", "").splitlines()
    return commands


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
