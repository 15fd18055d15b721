"""A generation config gives the distribution that Transformers' own processors give."""

import random

import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import libcomposimplex as csx
from libcomposimplex.transformers import DecoderProcessor, token_pieces

TEXT = (
    "The cat sat on the mat. The dog sat on the log. The cat saw the dog, and the dog saw the cat. "
    "Then it rained for 3 days, and for 3 nights, so the cat and the dog stayed in the house.\n\n"
    'def greet(name):\n    print("Hello", name)\n\ndef leave(name):\n    print("Goodbye", name)\n\n'
    "In the morning the sun came out, and the cat sat on the mat. The dog sat on the"
)


@pytest.fixture(scope="module")
def real(model, tokenizer):
    """A text's ids, and the model's logits after each."""
    ids = tokenizer(TEXT, return_tensors="pt").input_ids
    with torch.no_grad():
        return ids[0], model(ids).logits[0]


def random_settings(draw, history, best):
    def sequence():
        start = history[len(history) - draw.randint(0, 2) :]
        return [*(start if draw.random() < 0.8 else draw.sample(history, 1)), draw.choice(best)]

    choices = {
        "temperature": draw.uniform(0.2, 1.8),
        "top_k": draw.choice([0, 0, 1, 5, 20, 300]),
        "top_p": draw.uniform(0.3, 1),
        "top_h": draw.uniform(0.2, 1),
        "min_p": draw.uniform(0, 0.2),
        "typical_p": draw.uniform(0.2, 1),
        "epsilon_cutoff": 10 ** draw.uniform(-4, -2),
        "eta_cutoff": 10 ** draw.uniform(-4, -2),
        "repetition_penalty": draw.uniform(0.8, 2),
        "no_repeat_ngram_size": draw.randint(1, 4),
        "sequence_bias": [[sequence(), draw.uniform(-4, 4)] for _ in range(3)],
        "bad_words_ids": [sequence() for _ in range(2)],
        "suppress_tokens": draw.sample(best, 2),
        "renormalize_logits": True,
        "min_length": len(history) + draw.randint(0, 1),
        "min_new_tokens": draw.randint(0, 1),
    }
    settings = {name: value for name, value in choices.items() if draw.random() < 0.35}
    return {"do_sample": draw.random() < 0.9, "eos_token_id": best[1], **settings}


def distribution_in_generate(model, settings, ids, logits):
    """`generate` builds the processors. They run in double precision, to be the reference."""

    def process(model, input_ids, logits_processor, generation_config, **_):
        scores = logits_processor(input_ids, logits.double())
        return scores.softmax(1) if generation_config.do_sample else scores == scores.max()

    return model.generate(ids, **settings, max_new_tokens=1, custom_generate=process).double()


def test_random_settings_on_real_logits_and_histories(model, real):
    ids, logits = real
    assert len(ids) > 100, "the repetition penalty must reach past our default window"
    distances = {}
    for seed in range(200):
        draw = random.Random(seed)
        length = draw.randint(4, len(ids))
        history, row = ids[None, :length], logits[None, length - 1]
        settings = random_settings(draw, history[0].tolist(), row[0].topk(8).indices.tolist())
        theirs = distribution_in_generate(model, settings, history, row)
        decoder = csx.Decoder.from_settings("transformers", settings)
        ours = DecoderProcessor(decoder)(history, row).double().exp()
        distances[seed] = (ours - theirs).abs().sum().item()
    assert {seed: l1 for seed, l1 in distances.items() if not l1 < 1e-4} == {}


@pytest.mark.parametrize("least", [3, 4])
def test_a_minimum_length_counts_placeholders(least):
    settings = {"do_sample": True, "min_length": least, "eos_token_id": 0}
    ids, logits = torch.tensor([[1, -200, 1]]), torch.zeros(1, 2)
    ours = DecoderProcessor(csx.Decoder.from_settings("transformers", settings))(ids, logits)
    theirs = hf.MinLengthLogitsProcessor(least, 0)(ids, logits)
    assert ours.exp()[0].tolist() == pytest.approx(theirs.softmax(1)[0].tolist())


def test_the_repetition_penalty_sees_the_whole_text():
    settings = {"do_sample": True, "repetition_penalty": 2.0}
    ids, logits = torch.tensor([[0] + [2] * 64]), torch.tensor([[2, 1, -torch.inf]])
    ours = DecoderProcessor(csx.Decoder.from_settings("transformers", settings))(ids, logits)
    theirs = hf.RepetitionPenaltyLogitsProcessor(2.0)(ids, logits)
    assert ours.exp()[0].tolist() == pytest.approx([0.5, 0.5, 0])
    assert theirs.softmax(1)[0].tolist() == pytest.approx([0.5, 0.5, 0])


def test_a_whole_generation_config_object_loads():
    config = hf.GenerationConfig(do_sample=True, top_p=0.8, eos_token_id=[1, 2])
    expected = csx.Decoder.from_settings("transformers", {"do_sample": True, "top_p": 0.8}).config
    for settings in (config, config.to_dict(), config.to_diff_dict(), config.to_json_string()):
        assert csx.Decoder.from_settings("transformers", settings).config == expected
    biased = csx.Decoder.from_settings(
        "transformers", hf.GenerationConfig(sequence_bias={(1, 2): -3.0})
    )
    assert biased.config["sequence_bias"] == [{"tokens": [1, 2], "bias": -3}]


def test_byte_level_pieces_spell_the_text(tokenizer):
    text = " Hello , 世界 🜁 naïve\n\n<|im_end|> ."
    pieces = token_pieces(tokenizer)
    assert b"".join(pieces[token] for token in tokenizer.encode(text)) == text.encode()


def test_sentence_pieces_keep_their_spaces_and_bytes():
    names = ["▁", "a", "▁a", "<0x0A>", "<0xC3>", "\ufffd"]
    backend = Tokenizer(models.BPE({name: i for i, name in enumerate(names)}, [("▁", "a")]))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)])
    pieces = token_pieces(hf.PreTrainedTokenizerFast(tokenizer_object=backend))
    assert pieces == [b" ", b"a", b" a", b"\n", b"\xc3", "\ufffd".encode()]
