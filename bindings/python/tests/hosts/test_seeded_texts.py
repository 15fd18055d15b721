"""A seed keeps its text. Release 1.1's processor gave the tokens that are expected here."""

import copy

import pytest
import torch

from libcomposimplex.transformers import DecoderProcessor, generate_arguments

PROMPT = torch.tensor([[5, 6, 7, 8, 5, 6, 7, 8, 5]])
MIROSTAT = {"mirostat": {"version": 2, "tau": 4, "eta": 0.5}, "presence_penalty": 1}
CASES = {
    "plain": ("best_of_k", {"seeds": [7]}),
    "top_p": ({"top_p": 0.9, "repetition_penalty": 1.3}, {"seeds": [7]}),
    "mirostat": (MIROSTAT, {"seeds": [7]}),
    "spread": ({"min_p": 0.02}, {"spread": 4096, "seeds": [7], "indices": [1000]}),
}
TEXTS = {
    "plain": [5, 6, 5, 5, 5, 5, 9, 6, 5, 5, 6, 5],
    "top_p": [31, 66, 27, 9, 15, 5, 115, 44, 64, 7, 168, 37],
    "mirostat": [5, 53, 5, 5, 6, 5, 147, 5, 18, 9, 5, 7],
    "spread": [5, 5, 5, 5, 5, 5, 5, 5, 6, 6, 14, 5],
}


def text(toy, recorded, config, options, drafter=None):
    rows = torch.from_numpy(recorded).topk(300).values.roll(5, 1)

    def recorded_scores(input_ids, _):
        return rows[input_ids.sum(1) % len(rows)]

    assistant = copy.deepcopy(toy)
    assistant.generation_config.assistant_confidence_threshold = 0
    assistant.generation_config.num_assistant_tokens = 3
    more = {
        "lookup": {"prompt_lookup_num_tokens": 3},
        "assistant": {"assistant_model": assistant},
    }.get(drafter, {})
    arguments = generate_arguments(DecoderProcessor(config, **options), recorded_scores)
    torch.manual_seed(7)
    output = toy.generate(PROMPT, max_new_tokens=12, **arguments, **more)
    return output[0, PROMPT.shape[1] :].tolist()


@pytest.mark.parametrize("drafter", [None, "lookup", "assistant"])
@pytest.mark.parametrize("name", CASES)
def test_a_seed_gives_the_released_text(toy, recorded, as_if_on_a_device, name, drafter):
    assert text(toy, recorded, *CASES[name], drafter) == TEXTS[name]
    as_if_on_a_device()
    assert text(toy, recorded, *CASES[name], drafter) == TEXTS[name]


def test_so_does_torchs_seed(toy, recorded):
    assert text(toy, recorded, MIROSTAT, {}) == [16, 5, 10, 9, 5, 58, 7, 12, 5, 71, 5, 5]
