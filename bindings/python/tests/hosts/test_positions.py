"""What goes by a row's place, its seed or its step: Gumbel noise, minimums and custom terms."""

import copy

import pytest
import torch

import libcomposimplex as csx
from libcomposimplex import _tensors
from libcomposimplex.transformers import DecoderProcessor, generate_arguments

PROMPTS = torch.tensor([[0, 0, 7, 5], [5, 6, 7, 5]])
GUMBEL = csx.Decoder({"top_p": 0.9, "chooser": "gumbel"})


def generate(model, processor, prompts=PROMPTS, steps=6, **more):
    arguments = {"attention_mask": prompts > 0, **generate_arguments(processor), **more}
    output = model.generate(prompts, max_new_tokens=steps, **arguments)
    return output[:, prompts.shape[1] :].tolist()


@torch.inference_mode()
def alone(model, prompt, seed):
    tokens = prompt[prompt > 0].tolist()
    for step in range(6):
        tokens.append(GUMBEL.sample(model(torch.tensor([tokens])).logits[0, -1], seed, step))
    return tokens[-6:]


def test_gumbel_noise_follows_each_sequences_seed_and_step(toy):
    expected = [alone(toy, prompt, seed) for prompt, seed in zip(PROMPTS, (3, 4), strict=True)]
    assert generate(toy, DecoderProcessor(GUMBEL, seeds=[3, 4])) == expected
    drafted = generate(
        toy, DecoderProcessor(GUMBEL, seeds=[4]), PROMPTS[1:], assistant_model=copy.deepcopy(toy)
    )
    assert drafted == expected[1:]
    with pytest.raises(csx.Error, match="gumbel"):
        generate(toy, DecoderProcessor(GUMBEL, spread=True))


def test_without_seeds_each_call_takes_one_for_each_sequence_from_torch(toy):
    processor = DecoderProcessor(GUMBEL)
    for torchs_seed in (0, 1):
        torch.manual_seed(torchs_seed)
        seeds = torch.randint(2**63 - 1, (2,)).tolist()
        torch.manual_seed(torchs_seed)
        assert generate(toy, processor) == list(map(alone, [toy] * 2, PROMPTS, seeds))


@pytest.mark.parametrize("draws", [{}, {"spread": 1}], ids=str)
def test_a_minimum_counts_only_the_output(toy, draws):
    config = {"logit_bias": {9: 99}, "min_tokens": 3, "end_tokens": [9]}
    texts = generate(toy, DecoderProcessor(config, **draws), eos_token_id=9)
    assert [text.index(9) for text in texts] == [3, 3]


@pytest.mark.parametrize("on_a_device", [False, True])
@pytest.mark.parametrize("state", [{}, {"mirostat": 2}])
def test_a_custom_term_sees_its_row_step_and_history(toy, as_if_on_a_device, on_a_device, state):
    seen = set()

    @csx.regularizer(history="all")
    def term(at):
        seen.add((at.row, at.step, tuple(at.history.tolist()), at.prompt_length))
        return at.q

    if on_a_device:
        as_if_on_a_device()
    decoder = csx.Decoder({"top_k": 5, "regularizers": ["kl", "custom"], **state}, {"custom": term})
    (a, _), (b, _) = generate(toy, decoder, steps=2)
    first, second = (7, 5), (5, 6, 7, 5)
    assert seen == {
        (0, 0, first, 2),
        (1, 0, second, 4),
        (0, 1, (*first, a), 2),
        (1, 1, (*second, b), 4),
    }


def test_a_custom_term_sees_the_step_in_a_loop_of_your_own():
    steps = []

    def term(at):
        steps.append(at.step)
        return at.q

    processor = DecoderProcessor(csx.Decoder("regularizers: [kl, custom]", {"custom": term}))
    for length in (2, 3, 4):
        processor(PROMPTS[1:, :length], torch.zeros(1, 4))
    assert sorted(set(steps)) == [0, 1, 2]


def test_a_draws_score_is_skipped_only_where_nothing_can_read_it(toy, monkeypatch):
    asked, read = [], []

    def run(**arguments):
        asked.append(arguments["log_prob"])
        return csx.run(**arguments)

    def reader(_, scores):
        read.append(scores.amax(1))
        return scores

    monkeypatch.setattr(_tensors, "run", run)
    processor = DecoderProcessor({}, seeds=[1, 2])
    text = generate(toy, processor, steps=1)
    assert generate(toy, processor, steps=1, logits_processor=[processor, reader]) == text
    assert asked == [False, True] and (read[0] < 0).all()
