import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, LlamaForCausalLM

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def model():
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)


@pytest.fixture(scope="session")
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL, padding_side="left")


def small_random_model(seed):
    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=300,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
        pad_token_id=0,
        # No token ends a text. Prompt lookup in Transformers 5.6 fails without an id here.
        eos_token_id=300,
    )
    return LlamaForCausalLM(config).eval()


@pytest.fixture
def toy():
    """For tests of how `generate` calls the processor, which need no real text."""
    return small_random_model(0)


@pytest.fixture
def toy_assistant():
    return small_random_model(1)
