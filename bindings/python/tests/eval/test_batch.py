"""The batch and its cache, against running each sequence alone and whole."""

import copy

import pytest
import torch
import transformers

from libcomposimplex.eval.engines.batch import Batch, fill_gaps
from libcomposimplex.eval.engines.cache import speed_up_attention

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
def test_rows_get_their_own_logits_as_others_leave(name, dtype, tolerance):
    torch.manual_seed(0)
    plain = transformers.AutoModelForCausalLM.from_config(CONFIGS[name], dtype=dtype).eval()
    model = copy.deepcopy(plain)
    speed_up_attention(model)
    assert (model.config._attn_implementation != "sdpa") == (dtype == torch.bfloat16)
    sequences = [[3, 4, 5, 6, 7], [8, 9], [3, 4, 5, 6, 7], [8, 9], [10, 11, 12]]
    batch = Batch(model, list(map(tuple, sequences)))
    for step in range(40):  # Long enough for the cache to grow.
        if step in (0, 3, 4, 21, 39):
            for sequence, logits in zip(sequences, batch.logits, strict=True):
                wanted = plain(torch.tensor([sequence])).logits[0, -1].float()
                assert (logits - wanted).norm() < tolerance * wanted.norm()
        if step in (0, 3, 20):
            kept = fill_gaps([row != step % 2 for row in range(len(sequences))])
            batch.keep(kept)
            sequences = [sequences[row] for row in kept]
        tokens = torch.randint(1, 50, (len(sequences),)).tolist()
        sequences = [[*sequence, token] for sequence, token in zip(sequences, tokens)]
        batch.advance(tokens)


def test_the_last_rows_fill_the_gaps():
    assert fill_gaps([False, True, False, True, False, True]) == [3, 1, 5]
