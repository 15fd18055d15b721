"""The batch and its cache, against running each sequence alone and whole."""

import copy

import pytest
import torch
import transformers

from libcomposimplex.transformers._batch import Batch, arrange
from libcomposimplex.transformers._cache import speed_up_attention

SIZES = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
}
CONFIGS = {
    "grouped queries": transformers.LlamaConfig(**SIZES),
    "learned positions": transformers.GPT2Config(**SIZES, bos_token_id=0, eos_token_id=0),
    "sliding window": transformers.MistralConfig(**SIZES, sliding_window=6),
    "convolutions": transformers.Lfm2Config(**SIZES, layer_types=["conv", "full_attention"]),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
@pytest.mark.parametrize("name", CONFIGS)
def test_rows_get_their_own_logits_as_others_branch_and_leave(name, dtype, tolerance):
    torch.manual_seed(0)
    plain = transformers.AutoModelForCausalLM.from_config(CONFIGS[name], dtype=dtype).eval()
    model = copy.deepcopy(plain)
    speed_up_attention(model)
    assert (model.config._attn_implementation != "sdpa") == (dtype == torch.bfloat16)
    sequences = [[3, 4, 5, 6, 7], [8, 9], [3, 4, 5, 6, 7], [8, 9], [10, 11, 12]]
    batch = Batch(model, list(map(tuple, sequences)))
    for step in range(40):  # Long enough for the cache to grow.
        if step in (0, 3, 4, 21, 39):
            for sequence, logits in zip(sequences, batch.logits(), strict=True):
                wanted = plain(torch.tensor([sequence])).logits[0, -1].float()
                assert (logits - wanted).norm() < tolerance * wanted.norm()
        parents = list(range(len(sequences)))
        if step in (0, 3, 20):
            del parents[step % 2]
        if step in (2, 4):
            parents += [0, 1, 1]
        # With two tokens to choose from, equal sequences stay so for a while.
        tokens = torch.randint(1, 3 if step < 6 else 50, (len(parents),)).tolist()
        sequences = [[*sequences[parent], token] for parent, token in zip(parents, tokens)]
        batch.advance(parents, tokens)


def test_equal_sequences_share_their_passes():
    model = transformers.AutoModelForCausalLM.from_config(CONFIGS["grouped queries"]).eval()
    rows = []
    model.register_forward_hook(lambda _, tokens, __: rows.append(len(tokens[0])))
    batch = Batch(model, [(3, 4)] * 4 + [(5,)])
    batch.advance(range(5), [7, 7, 7, 8, 7])
    batch.advance(range(4), [1, 1, 2, 1])
    assert rows == [2, 3, 3]


def test_the_fewest_rows_move():
    assert arrange([1, 3, 5]) == [1, 0, 2]
    assert arrange([0, 0, 1]) == [1, 2, 0]
