"""`guidance` on the full support, against Transformers' own processor."""

import pytest
import torch
from transformers import UnbatchedClassifierFreeGuidanceLogitsProcessor

import libcomposimplex as csx


@pytest.mark.parametrize("scale", [0.25, 1.5, 4.0])
def test_a_scale_is_a_guidance_of_one_less(model, tokenizer, scale):
    prompt, negative = (
        tokenizer(text, return_tensors="pt").input_ids
        for text in ("Write about the sea. Today", "Write about money. Today")
    )
    with torch.no_grad():
        own, second = (model(ids).logits[:, -1] for ids in (prompt, negative))
        theirs = UnbatchedClassifierFreeGuidanceLogitsProcessor(scale, model, negative)(prompt, own)
    expected = (theirs.double() / 0.8).softmax(-1)
    assert (expected - (own / 0.8).softmax(-1)).abs().sum() > 0.05, "the prompts do not differ"

    csx.Decoder({"guidance": scale - 1, "temperature": 0.8}).solve(own, second=second)
    assert (own.double().exp() - expected).abs().sum() < 1e-4
