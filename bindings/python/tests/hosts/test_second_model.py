"""A second row for `generate`, from another model or prompt."""

import pickle

import pytest
import torch
import transformers

from libcomposimplex.transformers import (
    DecoderProcessor,
    SecondModel,
    generate_arguments,
    generate_distinct,
)

IDS, MASK = torch.tensor([[0, 5, 6], [7, 8, 9]]), torch.tensor([[0, 1, 1], [1, 1, 1]])
SCORED = {"return_dict_in_generate": True, "output_scores": True, "max_new_tokens": 5}


def last_row(model, tokens):
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0, -1]


def test_guidance_is_transformers_own(toy):
    negative = torch.tensor([[3, 4], [4, 3]])
    second = SecondModel(toy, negative)
    greedy = DecoderProcessor("{guidance: 1.5, chooser: argmax}", second=second, distributions=True)
    ours = toy.generate(IDS, attention_mask=MASK, max_new_tokens=5, **generate_arguments(greedy))
    theirs = toy.generate(
        IDS, attention_mask=MASK, guidance_scale=2.5, negative_prompt_ids=negative, **SCORED
    )
    assert ours.tolist() == theirs.sequences.tolist()
    for step, scores in zip(greedy.distributions, theirs.scores, strict=True):
        for (_, log_q), row in zip(step, scores, strict=True):
            assert (torch.from_numpy(log_q).exp() - row.softmax(0)).abs().sum() < 1e-4


@pytest.mark.parametrize("on_a_device", [False, True])
def test_the_second_model_reads_each_sequence(toy, toy_assistant, as_if_on_a_device, on_a_device):
    if on_a_device:
        as_if_on_a_device()
    arguments = generate_arguments("{top_k: 9, guidance: 0.5}", second=SecondModel(toy_assistant))
    for _ in range(2):  # The second call must not go on from the first one's cache.
        output = toy.generate(
            IDS, attention_mask=MASK, num_return_sequences=2, **SCORED, **arguments
        )
        for index, sequence in enumerate(output.sequences.tolist()):
            for step, scores in enumerate(output.scores):
                text = sequence[index < 2 : 3 + step]
                z, r = last_row(toy, text), last_row(toy_assistant, text)
                best = z.topk(9).indices
                expected = (1.5 * z - 0.5 * r)[best].softmax(0)
                assert (scores[index, best].exp() - expected).abs().sum() < 1e-4


@pytest.mark.parametrize("window", [None, 3], ids=["cache that goes back", "one that cannot"])
@pytest.mark.parametrize("spread", [False, 1])
def test_drafts_do_not_change_a_seeded_text(toy, toy_assistant, window, spread):
    sizes = toy.config.to_dict() | {"sliding_window": window, "model_type": "mistral"}
    amateur = transformers.MistralForCausalLM(transformers.MistralConfig(**sizes)).eval()
    fed = []
    amateur.register_forward_hook(lambda _, tokens, __: fed.append(tokens[0].shape[1]))
    options = {"seeds": [3], "spread": spread, "second": SecondModel(amateur)}
    arguments = generate_arguments(DecoderProcessor("{top_k: 3, guidance: 0.3}", **options))
    prompt = torch.tensor([[5, 6, 7, 5, 6]])
    plain = toy.generate(prompt, max_new_tokens=12, **arguments)
    for drafts in ({"assistant_model": toy_assistant}, {"prompt_lookup_num_tokens": 3}):
        fed.clear()
        assert toy.generate(prompt, max_new_tokens=12, **arguments, **drafts).equal(plain)
        assert window or set(fed[1:]) == {1}


def test_a_loop_of_ones_own_and_a_pickle_follow_too(toy, toy_assistant):
    processor = DecoderProcessor("guidance: -1", second=SecondModel(toy_assistant, [[4]]))
    for text in ([5, 6], [5, 6, 7], [5, 6, 7, 8], [5, 6, 9]):
        log_q = processor(torch.tensor([text]), last_row(toy, text)[None])
        expected = last_row(toy_assistant, [4, *text[2:]]).log_softmax(0)
        assert log_q[0] == pytest.approx(expected, abs=1e-4)
    log_q = pickle.loads(pickle.dumps(processor))(torch.tensor([[1]]), last_row(toy, [1])[None])
    assert log_q[0] == pytest.approx(last_row(toy_assistant, [4]).log_softmax(0), abs=1e-4)


def test_distinct_samples_take_one(toy, toy_assistant):
    options = {"num_samples": 5, "max_new_tokens": 4, "seeds": [1, 2]}
    second = SecondModel(toy_assistant)
    guided = generate_distinct(toy, "guidance: -1", IDS, MASK, second=second, **options)
    alone = generate_distinct(toy_assistant, "{}", IDS, MASK, **options)
    assert [[s.tokens for s in each] for each in guided] == [[s.tokens for s in g] for g in alone]


def test_a_mistake_is_named(toy, toy_assistant):
    def generate(config, second, ids=IDS, **options):
        processor = DecoderProcessor(config, second=second, **options)
        return toy.generate(ids, max_new_tokens=1, **generate_arguments(processor))

    with pytest.raises(ValueError, match="give it `second=SecondModel"):
        generate("guidance: 1", None)
    with pytest.raises(ValueError, match="reads no second row"):
        generate("{}", SecondModel(toy))
    with pytest.raises(TypeError, match="must be a SecondModel, not LlamaForCausalLM"):
        generate("guidance: 1", toy)
    with pytest.raises(ValueError, match="has 2 prompts"):
        generate("guidance: 1", SecondModel(toy, IDS), IDS.repeat(2, 1))
    toy_assistant.resize_token_embeddings(320, mean_resizing=False)
    with pytest.raises(ValueError, match="320 logits a row, and the first 300.*vocab="):
        generate("guidance: 1", SecondModel(toy_assistant))
    assert generate("guidance: 1", SecondModel(toy_assistant), vocab=290).shape == (2, 4)
