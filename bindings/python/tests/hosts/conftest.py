import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from libcomposimplex import _tensors

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def model():
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)


@pytest.fixture(scope="session")
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL, padding_side="left")


@pytest.fixture
def as_if_on_a_device(monkeypatch):
    """Call it to send CPU tensors down the accelerators' route. It lists the shapes they move."""
    moved = []

    def to_host(tensor):
        moved.append(tuple(tensor.shape))
        return tensor.clone(memory_format=torch.contiguous_format)

    def switch():
        monkeypatch.setattr(_tensors, "is_on_host", lambda tensor: False)
        monkeypatch.setattr(_tensors, "to_host", to_host)
        return moved

    return switch
