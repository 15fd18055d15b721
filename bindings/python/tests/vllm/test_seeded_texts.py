"""A seed keeps its text. Release 1.1's processors gave the tokens that are expected here."""

import pytest
import torch
from simulation import OnDevice, generate, request

MIROSTAT = {"mirostat": {"version": 2, "tau": 4, "eta": 0.5}, "presence_penalty": 1}
CASES = {
    "top_p": ("best_of_k", {"top_p": 0.9}),
    "top_k and min_p": ({"frequency_penalty": 1}, {"top_k": 40, "min_p": 0.05}),
    "mirostat": (MIROSTAT, {}),
    "children": (MIROSTAT, {"n": 2}),
    "spread": ({"min_p": 0.02}, {"spread": [1000, 4096]}),
}
TEXTS = {
    "top_p": [260, 724, 1805, 3908, 42, 253, 1805, 7551],
    "top_k and min_p": [1272, 724, 5806, 8135, 260, 970, 15487, 5882],
    "mirostat": [260, 724, 12913, 11379, 15487, 555, 16115, 7042],
    "children": [874, 5806, 1967, 10545, 555, 5882, 5882, 15487],
    "spread": [253, 253, 655, 1805, 724, 5882, 724, 724],
}


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
@pytest.mark.parametrize("name", CASES)
def test_a_seed_gives_the_released_text(runner, logits, name, device):
    logits[:, :3] = -torch.inf
    runner, (config, options) = type(runner)(*device), CASES[name]
    # The second time there are drafts, preemptions and split prefills.
    for trouble in (None, 1):
        sequences = runner.admit(request(config, seed=7, max_tokens=8, **options))
        generate(runner, lambda tokens: logits[hash(tuple(tokens)) % 8], sequences, trouble)
        assert sequences[-1].output == TEXTS[name]
