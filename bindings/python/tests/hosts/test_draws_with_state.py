"""Spread groups and stateful decoders in `generate` draw what their samplers draw alone."""

import copy

import pytest
import torch

import libcomposimplex as csx
from libcomposimplex.transformers import DecoderProcessor, generate_arguments

CONFIG = {"top_k": 4, "presence_penalty": 1}
PROMPTS = torch.tensor([[0, 0, 7, 5], [5, 6, 7, 5]])


def generate(model, prompts, processor, steps=6, **more):
    arguments = {"attention_mask": prompts > 0, **generate_arguments(processor), **more}
    return model.generate(prompts, max_new_tokens=steps, **arguments)[
        :, prompts.shape[1] :
    ].tolist()


@torch.inference_mode()
def alone(model, prompt, sampler, steps=6):
    sampler.extend(prompt[prompt > 0], "prompt")
    return [sampler.next(model(torch.tensor([sampler.tokens])).logits[0, -1]) for _ in range(steps)]


def test_each_prompts_sequences_are_a_group(toy):
    expected = [
        alone(toy, prompt, member)
        for prompt, seed in zip(PROMPTS, (1, 2), strict=True)
        for member in csx.Sampler.spread_group(CONFIG, count=3, seed=seed)
    ]
    processor = DecoderProcessor(CONFIG, spread=True, seeds=[1, 2])
    for _ in range(2):
        assert generate(toy, PROMPTS, processor, num_return_sequences=3) == expected

    by_size = DecoderProcessor(CONFIG, spread=3, seeds=[1, 2])
    assert generate(toy, PROMPTS.repeat_interleave(3, 0), by_size) == expected
    by_index = DecoderProcessor(CONFIG, spread=3, seeds=[1, 2], indices=[2, 1])
    assert generate(toy, PROMPTS, by_index) == [expected[2], expected[4]]


def test_the_copies_of_a_prompt_are_a_group(toy):
    order = [0, 1, 1, 0, 1]
    groups = [iter(csx.Sampler.spread_group(CONFIG, count=n, seed=n)) for n in (2, 3)]
    expected = [alone(toy, PROMPTS[row], next(groups[row])) for row in order]
    processor = DecoderProcessor(CONFIG, spread=True, seeds=[2, 3])
    assert generate(toy, PROMPTS[order], processor) == expected


def test_copies_are_found_among_embeddings_but_not_guessed_beside_other_inputs(toy):
    # At this temperature the two best tokens are a fair coin.
    arguments = generate_arguments({"top_k": 2, "temperature": 1e9}, spread=True)
    embeddings = toy.get_input_embeddings()(PROMPTS).detach().repeat(8, 1, 1)
    output = toy.generate(inputs_embeds=embeddings, max_new_tokens=3, **arguments)
    assert [len(output[row::2].unique(dim=0)) for row in range(2)] == [8, 8]

    forward = toy.forward
    toy.forward = lambda pixel_values=None, **inputs: forward(**inputs)
    with pytest.raises(ValueError, match="may differ in pixel_values"):
        toy.generate(PROMPTS[[1, 1]], pixel_values=torch.rand(2, 3), max_new_tokens=1, **arguments)


@pytest.mark.parametrize(
    "config",
    [
        {"mirostat": {"version": 1, "tau": 2, "eta": 1}},
        {"mirostat": {"version": 2, "tau": 2, "eta": 1}},
        {"min_p": 0.01, "adaptive_p": {"target": 0.1, "decay": 0.5}},
        {**CONFIG, "mirostat": {"version": 2}, "penalties_skip_prompt": ["presence"]},
    ],
)
def test_a_stateful_decoder_keeps_a_state_for_each_sequence(toy, config):
    expected = [alone(toy, PROMPTS[row], csx.Sampler(config, row), 12) for row in range(2)]
    assert generate(toy, PROMPTS, DecoderProcessor(config, seeds=[0, 1]), 12) == expected
    unseeded = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        unseeded.append(generate(toy, PROMPTS, config))
    assert unseeded[0] == unseeded[1] != unseeded[2]


def test_one_option_spreads_the_samples_and_torchs_seed_holds(toy):
    q = toy(PROMPTS[1:]).logits[0, -1].detach().softmax(0)

    def first_tokens(seed):
        torch.manual_seed(seed)
        arguments = generate_arguments({}, spread=True)
        return toy.generate(PROMPTS[1:], max_new_tokens=1, num_return_sequences=200, **arguments)

    for seed in range(3):
        assert (first_tokens(seed)[:, -1].bincount(minlength=300) - 200 * q).abs().max() < 1.001
    assert torch.equal(first_tokens(0), first_tokens(0))
    assert not torch.equal(first_tokens(0), first_tokens(1))


def test_a_sequence_that_ends_does_not_disturb_the_others(toy):
    processor = DecoderProcessor(CONFIG, spread=True, seeds=[1])
    whole = generate(toy, PROMPTS[1:], processor, num_return_sequences=4)
    end = whole[0][1]
    cut = [row[: row.index(end) + 1] if end in row else row for row in whole]
    ended = generate(toy, PROMPTS[1:], processor, num_return_sequences=4, eos_token_id=end)
    assert ended == [row + [0] * (6 - len(row)) for row in cut]


@pytest.mark.parametrize("drafter", ["lookup", "assistant"])
def test_rejected_drafts_leave_no_trace(toy, drafter):
    prompt = torch.tensor([[5, 6, 7, 8, 5, 6, 7, 8, 5]])
    assistant = copy.deepcopy(toy)
    assistant.generation_config.assistant_confidence_threshold = 0
    assistant.generation_config.num_assistant_tokens = 3
    more = (
        {"prompt_lookup_num_tokens": 3} if drafter == "lookup" else {"assistant_model": assistant}
    )
    for index in (0, 1000):
        processor = DecoderProcessor(CONFIG, spread=4096, seeds=[1], indices=[index])
        expected = alone(toy, prompt[0], csx.Sampler.spread(CONFIG, 1, index, 4096), 12)
        assert generate(toy, prompt, processor, 12, **more) == [expected]


def test_a_loop_of_your_own_may_go_back_to_its_own_draws(recorded):
    config, rows = {"mirostat": {"version": 2, "tau": 3, "eta": 1}}, torch.from_numpy(recorded)
    sampler, processor = csx.Sampler(config, 1), DecoderProcessor(config, seeds=[1])
    sampler.extend([9], "prompt")
    text = [sampler.next(row) for row in rows]

    def draw(output):
        return int(processor(torch.tensor([[9, *output]]), rows[len(output)][None]).argmax())

    assert [draw(text[:count]) for count in range(5)] == text[:5]
    assert [draw(text[:count]) for count in range(2, 6)] == text[2:6]
    # A draft that goes wrong, and then the token that was drawn in its place.
    draw([*text[:5], 0]), draw([*text[:5], 0, 0])
    assert [draw(text[:count]) for count in (6, 7)] == text[6:]


def test_a_row_that_is_solved_again_beside_an_ended_one_moves_once(toy):
    config = {"mirostat": {"version": 2, "tau": 3, "eta": 1}}
    expected = alone(toy, PROMPTS[1], csx.Sampler(config, 1), 8)

    def first_ends_and_then_fails(input_ids, scores):
        scores = scores.clone()
        scores[0] = -torch.inf
        scores[0, 299] = 0 if input_ids.shape[1] == PROMPTS.shape[1] else torch.nan
        return scores

    processor = DecoderProcessor(config, seeds=[0, 1])
    more = generate_arguments(processor, first_ends_and_then_fails)
    assert generate(toy, PROMPTS, processor, 8, eos_token_id=299, **more)[1] == expected


def test_mistakes_are_named(toy):
    scores = torch.zeros(2, 300)
    for options, message in [
        ({"spread": True}, "size of a group"),
        ({"spread": 3}, "not whole groups of 3"),
        ({"spread": 2, "seeds": [1, 2]}, "2 seeds for 1 groups"),
        ({"spread": 4, "indices": [0, 1]}, "the group's seed"),
        ({"spread": 4, "indices": [0], "seeds": [1]}, "1 indices for 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            DecoderProcessor({}, **options)(PROMPTS, scores)
    with pytest.raises(ValueError, match="DecoderProcessor itself"):
        generate_arguments(DecoderProcessor({}), spread=True)

    processor = DecoderProcessor({"top_k": 1}, spread=1)
    for ids in ([9], [9, 0], [9, 0, 0]):
        processor(torch.tensor([ids]), scores[:1])
    with pytest.raises(ValueError, match="went back"):
        processor(torch.tensor([[9, 1]]), scores[:1])
