"""`generate_distinct`, against a search that runs the model whole at each step."""

import math

import pytest
import torch

import libcomposimplex as csx
from libcomposimplex.transformers import generate_distinct

CONFIG = "{temperature: 1.5, top_k: 4, presence_penalty: 1, penalties_skip_prompt: [presence]}"


def by_hand(model, config, prompt, width, length, seed, ends=()):
    search = csx.BeamSearch(
        width, length, end_tokens=ends, decoder=config, prompt=prompt, seed=seed
    )
    texts = [prompt]
    while search.live:
        with torch.no_grad():
            parents, tokens = search.step(model(torch.tensor(texts)).logits[:, -1])
        texts = [[*texts[parent], token] for parent, token in zip(parents, tokens.tolist())]
    return search.finished


@pytest.mark.parametrize("mask", [[0, 0, 1], [1, 0, 0]], ids=["left", "right"])
def test_each_prompt_gets_the_sample_that_its_own_search_draws(toy, mask):
    ids, masks = torch.tensor([[5, 6, 7], [8, 8, 8]]), torch.tensor([[1, 1, 1], mask])
    ends = list(range(0, 300, 4))
    groups = generate_distinct(
        toy, CONFIG, ids, masks, num_samples=9, max_new_tokens=5, seeds=[1, 2], eos_token_id=ends
    )
    for group, prompt, seed in zip(groups, ([5, 6, 7], [8]), (1, 2), strict=True):
        expected = by_hand(toy, CONFIG, prompt, 9, 5, seed, ends)
        assert [each.tokens for each in group] == [each.tokens for each in expected]
        assert len({tuple(each.tokens) for each in group}) == 9
        assert len({len(each.tokens) for each in group}) > 1
        for got, wanted in zip(group, expected):
            assert (got.log_prob, got.score) == pytest.approx(
                (wanted.log_prob, wanted.score), abs=1e-4
            )


def test_a_stop_ends_a_sample_and_fewer_come_if_fewer_exist(toy):
    [group] = generate_distinct(
        toy, "top_k: 2", [[5]], num_samples=9, max_new_tokens=7, stop=lambda text: len(text) == 2
    )
    assert [len(each.tokens) for each in group] == [2] * 4
    assert sum(math.exp(each.log_prob) for each in group) == pytest.approx(1, abs=1e-5)


def test_the_models_end_tokens_apply_and_its_padding_is_never_drawn(toy):
    toy.generation_config.eos_token_id = [0, 1]
    [group] = generate_distinct(toy, "{}", [[5]], num_samples=9, max_new_tokens=2, vocab=3)
    assert sorted(each.tokens for each in group) == [[0], [1], [2, 0], [2, 1], [2, 2]]


def test_a_beam_with_every_token_banned_is_dropped(toy):
    config = {"banned_sequences": [[1, 0], [1, 1]]}
    [group] = generate_distinct(toy, config, [[0]], num_samples=4, max_new_tokens=2, vocab=2)
    assert sorted(each.tokens for each in group) == [[0, 0], [0, 1]]


def test_a_custom_term_knows_its_prompt_and_step(toy):
    @csx.regularizer(sum_over_tokens=True)
    def two_tokens(at):
        return 100 * at.q - 1000 * (at.ids // 2 == 10 * at.row + at.step)

    decoder = csx.Decoder("regularizers: [custom]", {"custom": two_tokens})
    groups = generate_distinct(toy, decoder, [[5], [6]], num_samples=9, max_new_tokens=2)
    for group, first in zip(groups, (0, 20), strict=True):
        expected = [[first + a, first + b] for a in (0, 1) for b in (2, 3)]
        assert sorted(each.tokens for each in group) == expected


def test_without_seeds_it_follows_torchs_generator(toy):
    def draw():
        return generate_distinct(toy, "{}", [[5], [5]], num_samples=2, max_new_tokens=3)

    torch.manual_seed(1)
    first, second = draw(), draw()
    torch.manual_seed(1)
    assert draw() == first != second and first[0] != first[1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"decoder": "mirostat: 2"}, "cannot use mirostat"),
        ({"decoder": "chooser: argmax"}, "cannot use `chooser: argmax`"),
        ({"input_ids": [5, 6]}, "the shape"),
        ({"attention_mask": [[0]]}, "each must have a token"),
        ({"num_samples": 0}, "1 or more"),
        ({"num_samples": 4097}, "4096"),
        ({"seeds": [1, 2]}, "2 seeds for 1 prompts"),
    ],
)
def test_a_mistake_is_named(toy, changes, message):
    arguments = {"decoder": "{}", "input_ids": [[5]], "num_samples": 2, "max_new_tokens": 1}
    with pytest.raises((ValueError, csx.Error), match=message):
        generate_distinct(toy, **arguments | changes)
