"""A row whose token is discarded or forced does not fail the batch."""

import numpy as np
import pytest
import torch
import transformers as hf

import libcomposimplex as csx
from libcomposimplex.transformers import DecoderProcessor, generate_arguments

END = 2
PROMPTS = torch.tensor([[5, 6], [7, 8]])
DRAWS = [{}, {"seeds": [1, 2]}, {"spread": 2}]


def generate(model, processor, prompts=PROMPTS, **more):
    more = {"max_new_tokens": 9, "eos_token_id": END, "pad_token_id": END, **more}
    output = model.generate(prompts, **generate_arguments(processor), **more)
    return output[:, prompts.shape[1] :].tolist()


def ending_at(*steps):
    def allowed(row, ids):
        step = len(ids) - PROMPTS.shape[1]
        return [END] if step >= steps[row] else [10 + step]

    return allowed


@pytest.mark.parametrize("draws", DRAWS, ids=str)
def test_a_sequence_that_has_ended_has_nothing_left_to_ban(toy, draws):
    processor = DecoderProcessor({"no_repeat_ngram": 2}, metrics=True, distributions=True, **draws)
    assert generate(toy, processor, prefix_allowed_tokens_fn=ending_at(2, 6)) == [
        [10, 11, *[END] * 5],
        [10, 11, 12, 13, 14, 15, END],
    ]
    assert np.isfinite(processor.metrics["entropy"]).sum(0).tolist() == [3, 7]
    assert [len(step[0].tokens) for step in processor.distributions] == [1, 1, 1, 0, 0, 0, 0]


def test_so_has_one_that_a_criterion_stopped(toy):
    class AfterEleven(hf.StoppingCriteria):
        def __call__(self, input_ids, scores, **_):
            return (input_ids[:, -1] == 11) & (input_ids[:, 0] == 5)

    def mask(input_ids, scores):
        # A grammar may allow nothing at all after its end.
        return scores.masked_fill(input_ids[:, -1:] == 0, -torch.inf)

    arguments = generate_arguments({"no_repeat_ngram": 2}, mask)
    arguments |= {"prefix_allowed_tokens_fn": ending_at(9, 4), "stopping_criteria": [AfterEleven()]}
    output = toy.generate(PROMPTS, eos_token_id=END, max_new_tokens=9, **arguments)
    assert output[:, 2:].tolist() == [[10, 11, 0, 0, 0], [10, 11, 12, 13, END]]


def test_a_live_row_still_fails_and_is_the_one_named(toy):
    def allowed(row, ids):
        return [END] if row == 0 else [min(len(ids) + 8, 12)]

    with pytest.raises(csx.RowError, match="row 1"):
        generate(toy, {"no_repeat_ngram": 2}, prefix_allowed_tokens_fn=allowed)


@pytest.mark.parametrize("draws", DRAWS, ids=str)
@pytest.mark.parametrize("ban", [{"no_repeat_ngram": 1}, {"logit_bias": {END: "-inf"}}], ids=str)
def test_a_forced_token_wins_over_a_ban(toy, draws, ban):
    prompts = torch.tensor([[END], [7]])
    processor = DecoderProcessor(ban, metrics=True, **draws)
    more = {"attention_mask": torch.ones_like(prompts), "max_new_tokens": 3}
    rows = generate(toy, processor, prompts, forced_eos_token_id=END, **more)
    assert [row[-1] for row in rows] == [END, END] and END not in rows[0][:-1]
    assert processor.metrics["support_size"][-1, 0] == 1
    rows = generate(toy, processor, prompts, forced_bos_token_id=END, eos_token_id=None, **more)
    assert [row[0] for row in rows] == [END, END]


@pytest.mark.parametrize("draws", [{}, {"spread": 1}], ids=str)
def test_a_row_after_a_draft_that_must_be_rejected(toy, draws):
    # Prompt lookup drafts 6 and 7, and the ban is sure to reject the 6.
    def allowed(_, ids):
        return {5: [6, 9], 6: [7]}.get(int(ids[-1]), [END])

    processor = DecoderProcessor({"no_repeat_ngram": 2}, **draws)
    more = {"prefix_allowed_tokens_fn": allowed, "prompt_lookup_num_tokens": 2}
    assert generate(toy, processor, torch.tensor([[5, 6, 7, 5]]), **more) == [[9, END]]


def test_a_drafters_failure_is_not_the_models(toy, toy_assistant):
    def only_token_nine(module, inputs, logits):
        return logits.masked_fill(torch.arange(300) != 9, -torch.inf)

    processor = DecoderProcessor({"no_repeat_ngram": 1, "temperature": 0})
    expected = generate(toy, processor, PROMPTS[:1])
    with toy_assistant.lm_head.register_forward_hook(only_token_nine):
        assert generate(toy, processor, PROMPTS[:1], assistant_model=toy_assistant) == expected
