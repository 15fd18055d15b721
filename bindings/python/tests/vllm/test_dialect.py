"""The `vllm` dialect against vLLM's own sampler."""

import random

import pytest
import torch
from vllm.entrypoints.openai.completion.protocol import CompletionRequest

import libcomposimplex as csx


def both(vllms_distribution, settings, row, prompt, output):
    """From the same body of an HTTP request, our distribution and vLLM's."""
    body = {"model": "any", "prompt": prompt, "max_tokens": 16, **settings}
    params = CompletionRequest(**body).to_sampling_params(16, {})
    log_q = row.clone()
    decoder = csx.Decoder.from_settings("vllm", body)
    decoder.solve(log_q, history=prompt + output, prompt_length=len(prompt))
    return log_q.double().exp(), vllms_distribution(params, row, prompt, output)


def test_presence_leaves_out_the_prompt(vllms_distribution):
    for q in both(vllms_distribution, {"presence_penalty": 1.5}, torch.zeros(2), [0], []):
        assert q.tolist() == pytest.approx([0.5, 0.5])


def random_settings(chance, likely):
    settings = {
        "temperature": 0 if chance.random() < 0.1 else chance.uniform(0.1, 2),
        "top_k": chance.choice([-1, 0, 1, 5, 40, 1000, 10**6]),
        "top_p": chance.uniform(0.3, 1),
        "min_p": chance.uniform(0, 0.5) ** 2,
        "repetition_penalty": chance.uniform(0.8, 1.6),
        "presence_penalty": chance.uniform(-2, 2),
        "frequency_penalty": chance.uniform(-0.3, 2),
        # vLLM holds a bias between -100 and 100.
        "logit_bias": {
            str(token): chance.choice(
                [chance.uniform(-4, 4), -100, 150, 100][: chance.randint(2, 4)]
            )
            for token in chance.sample(likely, 3)
        },
    }
    return {name: value for name, value in settings.items() if chance.random() < 0.55}


def test_random_requests_on_real_logits(vllms_distribution, logits):
    chance = random.Random(0)
    for case in range(200):
        row = logits[case % len(logits)]
        # Likely tokens, so that the penalties matter, and more than our own default window.
        likely = row.topk(30).indices.tolist()
        prompt, output = (
            chance.choices(likely, k=count)
            + chance.choices(range(len(row)), k=chance.choice([0, 90]))
            for count in (chance.randint(1, 12), chance.randint(0, 12))
        )
        settings = random_settings(chance, likely)
        ours, theirs = both(vllms_distribution, settings, row, prompt, output)
        assert (ours - theirs).abs().sum() < 1e-4, (case, settings)
