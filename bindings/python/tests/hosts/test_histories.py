"""What the decoder sees of `input_ids`: no padding, and placeholders that part their neighbours."""

import random

import pytest
import torch
import transformers as hf

import libcomposimplex as csx
from libcomposimplex.transformers import DecoderProcessor


def distribution(config, ids, scores, **options):
    processor = DecoderProcessor(config, distributions=True, **options)
    processor(torch.tensor(ids), scores)
    return [dict(zip(*(part.tolist() for part in q))) for q in processor.distributions[0]]


@pytest.mark.parametrize("draws", [{}, {"spread": 1}], ids=str)
@pytest.mark.parametrize("placeholder", [9, 4, -1, -200])
@pytest.mark.parametrize(
    ("config", "ids"),
    [
        ({"no_repeat_ngram": 2}, [1, None, 2, 1]),
        ({"dry": {"multiplier": 5, "allowed_length": 1}}, [1, None, 2, 1]),
        ({"banned_sequences": [[1, 3, 2]]}, [1, None, 3]),
        ({"sequence_bias": [{"tokens": [1, 2], "bias": 3}]}, [1, None]),
    ],
)
def test_a_placeholder_does_not_join_its_neighbours(config, ids, placeholder, draws):
    parted = [placeholder if token is None else token for token in ids]
    joined = [0] + [token for token in ids if token is not None]
    q, changed = distribution(config, [parted, joined], torch.zeros(2, 4), **draws)
    assert q == pytest.approx(dict.fromkeys(range(4), -1.3862944))
    assert changed != pytest.approx(q)


@pytest.mark.parametrize("on_a_device", [False, True])
def test_placeholders_are_to_the_bans_what_they_are_to_transformers(as_if_on_a_device, on_a_device):
    chance, vocab = random.Random(0), 300
    if on_a_device:
        as_if_on_a_device()
    for size in [2, 3] * 20:
        ids = torch.tensor([chance.choices([0, 1, 2, 300, 305], k=14) for _ in range(3)])
        scores = torch.randn(3, 310, generator=torch.Generator().manual_seed(size))
        scores[:, :3] += 3
        processors = [
            hf.RepetitionPenaltyLogitsProcessor(1.2),
            hf.NoRepeatNGramLogitsProcessor(size),
        ]
        edited = hf.LogitsProcessorList(processors)(ids, scores.double())
        edited[:, vocab:] = -torch.inf
        theirs = hf.TopKLogitsWarper(9)(ids, edited).softmax(1)
        config = {"no_repeat_ngram": size, "repetition_penalty": 1.2, "top_k": 9}
        ours = DecoderProcessor(config, vocab=vocab)(ids, scores).exp()
        assert (ours - theirs).abs().sum() < 1e-5


@pytest.mark.parametrize("draws", [{}, {"spread": 1}], ids=str)
@pytest.mark.parametrize("window", [2, -1])
def test_padding_is_hidden_wherever_it_lies(draws, window):
    config, scores = {"presence_penalty": 2, "penalty_window": window}, torch.zeros(2, 4)
    mask = torch.tensor([[0, 1, 0, 0, 1], [1, 1, 1, 0, 0]])
    ids = [[0, 1, 0, 0, 2], [3, 1, 2, 0, 0]]
    found = distribution(config, ids, scores, attention_mask=mask, **draws)
    csx.Decoder(config).solve(scores, history=[[1, 2], [3, 1, 2]])
    assert [list(q.values()) for q in found] == scores.tolist()


def test_a_prompt_of_embeddings_is_an_empty_history():
    log_q = DecoderProcessor({"presence_penalty": 2})(torch.zeros(1, 0).long(), torch.zeros(1, 2))
    assert log_q.exp().tolist() == [[0.5, 0.5]]
