"""The processor inside `generate`, on a real model, and against Transformers' own warpers."""

import copy

import numpy as np
import pytest
import torch
import transformers as hf

import libcomposimplex as csx
from libcomposimplex.transformers import DecoderProcessor, generate_arguments

PROMPTS = ["My favourite animal is the", "Yesterday, after a long day at work, I decided to"]
NO_IDS = torch.zeros(8, 1, dtype=torch.long)


def generate(model, inputs, decoder, steps=4, **more):
    return model.generate(
        **inputs,
        **generate_arguments(decoder),
        max_new_tokens=steps,
        return_dict_in_generate=True,
        output_scores=True,
        output_logits=True,
        **more,
    )


@pytest.fixture
def inputs(tokenizer):
    return tokenizer(PROMPTS, return_tensors="pt", padding=True)


@pytest.mark.parametrize("config", ["best_of_k", {"temperature": 1.5}])
def test_generate_samples_from_ln_q_whatever_the_model_prefers(model, inputs, monkeypatch, config):
    opinionated = copy.deepcopy(model.generation_config)
    opinionated.update(
        do_sample=True,
        temperature=0.3,
        top_k=3,
        top_p=0.5,
        top_h=0.3,
        min_p=0.2,
        typical_p=0.5,
        epsilon_cutoff=0.01,
        eta_cutoff=0.01,
        repetition_penalty=1.5,
        sequence_bias=[[[260], 5.0]],
        num_beams=2,
    )
    monkeypatch.setattr(model, "generation_config", opinionated)
    output = generate(model, inputs, config)
    assert len(output.scores) == 4
    for scores, logits in zip(output.scores, output.logits, strict=True):
        assert logits.isfinite().all()
        csx.Decoder(config).solve(logits)
        assert torch.equal(scores, logits)
        assert (scores.isfinite().sum(1) > 50).all()


def test_seeds_and_metrics_belong_to_each_sequence(model, inputs):
    decoder, seeds = csx.Decoder({"preset": "best_of_k", "temperature": 2}), [1, 2, 3, 2**64 - 1]
    processor = DecoderProcessor(decoder, seeds=seeds, metrics=True)
    # The second call must start again from step 0.
    for steps in (2, 4):
        output = generate(model, inputs, processor, steps, num_return_sequences=2)
        assert processor.metrics["entropy"].shape == (steps, 4)
        for step, logits in enumerate(output.logits):
            expected = csx.run(decoder, logits, seed=seeds, step=step, token=True, metrics=True)
            assert output.sequences[:, step - steps].tolist() == expected.token.tolist()
            for name in csx.METRICS:
                assert processor.metrics[name][step].tolist() == expected.metrics[name].tolist()


def test_a_new_prompt_starts_at_step_zero(recorded):
    scores = torch.from_numpy(recorded[:1])
    processor = DecoderProcessor({"temperature": 3}, seeds=[9], metrics=True)
    calls = [[1], [1, 2], [1, 2, 3], [1, 4], [1, 4, 5, 6], [2, 4, 5, 6, 7]]
    for ids, step in zip(calls, [0, 1, 2, 1, 0, 0], strict=True):
        token = processor(torch.tensor([ids]), scores).argmax().item()
        assert token == csx.Decoder({"temperature": 3}).sample(scores[0], 9, step)
        assert len(processor.metrics["entropy"]) == step + 1


def test_penalties_skip_left_padding(model, inputs):
    decoder = csx.Decoder({"repetition_penalty": 1.7, "frequency_penalty": 1, "penalty_window": 10})
    processor = DecoderProcessor(decoder, attention_mask=inputs["attention_mask"])
    output = generate(model, inputs, processor, 2, num_return_sequences=2)
    padding = (inputs["attention_mask"] == 0).sum(1).repeat_interleave(2)
    assert padding.max() > 2
    for step, logits in enumerate(output.logits):
        history = [ids[pad : step - 2] for ids, pad in zip(output.sequences, padding, strict=True)]
        decoder.solve(logits, history=history)
        assert torch.equal(output.scores[step], logits)


@pytest.mark.parametrize(
    ("config", "warpers"),
    [
        ({}, []),
        ({"top_k": 40}, [hf.TopKLogitsWarper(40)]),
        ({"top_p": 0.9}, [hf.TopPLogitsWarper(0.9)]),
        ({"min_p": 0.02}, [hf.MinPLogitsWarper(0.02)]),
        ({"typical_p": 0.9}, [hf.TypicalLogitsWarper(0.9)]),
        ({"epsilon_cutoff": 3e-4}, [hf.EpsilonLogitsWarper(3e-4)]),
        ({"eta_cutoff": 5e-4}, [hf.EtaLogitsWarper(5e-4)]),
        (
            {"top_k": 100, "top_p": 0.95, "min_p": 0.01},
            [hf.TopKLogitsWarper(100), hf.TopPLogitsWarper(0.95), hf.MinPLogitsWarper(0.01)],
        ),
    ],
)
def test_plain_configs_match_the_warpers(recorded, config, warpers):
    scores = torch.from_numpy(recorded)
    theirs = hf.LogitsProcessorList([hf.TemperatureLogitsWarper(0.7), *warpers])
    expected = theirs(NO_IDS, scores.double()).softmax(1)
    q = DecoderProcessor({"temperature": 0.7, **config})(NO_IDS, scores).double().exp()
    assert torch.equal(q > 0, expected > 0)
    assert (q - expected).abs().sum(1).max() < 1e-4


def test_at_a_tie_transformers_keeps_more_than_k():
    scores = torch.tensor([[1.0, 2.0, 1.0, 0.0]])
    assert hf.TopKLogitsWarper(2)(NO_IDS[:1], scores).isfinite().sum() == 3
    kept = DecoderProcessor({"top_k": 2})(NO_IDS[:1], scores).isfinite()
    assert kept.tolist() == [[True, True, False, False]]


def test_argmax_leaves_the_mode_and_padding_gets_nothing(recorded):
    scores = torch.from_numpy(recorded)
    scores[:, -1] = 100
    log_q = DecoderProcessor({"chooser": "argmax"}, vocab=49000)(NO_IDS, scores)
    assert torch.equal(log_q.exp().nonzero()[:, 1], scores[:, :49000].argmax(1))


def test_other_processors_run_first(recorded):
    scores = torch.from_numpy(recorded[:1])
    best, second = scores[0].topk(2).indices.tolist()
    chain = generate_arguments({"top_k": 1}, hf.SuppressTokensLogitsProcessor([best]))
    assert chain["logits_processor"](NO_IDS[:1], scores)[0, second] == 0


def test_mistakes_are_named(recorded):
    scores = torch.from_numpy(recorded)
    with pytest.raises(ValueError, match="2 seeds for 8 sequences"):
        DecoderProcessor("best_of_k", seeds=[1, 2])(NO_IDS, scores)
    with pytest.raises(ValueError, match="3 rows for 8 sequences"):
        DecoderProcessor({"presence_penalty": 1}, attention_mask=np.ones((3, 1)))(NO_IDS, scores)
    with pytest.raises(ValueError, match="metrics=True"):
        _ = DecoderProcessor("best_of_k").metrics
    scores[3, 5] = torch.nan
    with pytest.raises(csx.RowError, match="row 3"):
        DecoderProcessor("best_of_k")(NO_IDS, scores)


@torch.inference_mode()
def our_beam_search(model, prompt, search):
    beams = prompt
    while search.live:
        parents, tokens = map(torch.from_numpy, search.step(model(beams).logits[:, -1]))
        beams = torch.cat([beams[parents], tokens[:, None]], dim=1)
    return search.finished


@pytest.mark.parametrize(("width", "length_penalty"), [(3, 1.0), (4, 0.0), (2, 2.0)])
def test_beam_search_finds_the_same_sequences(model, tokenizer, width, length_penalty):
    prompt = tokenizer("The capital of France is", return_tensors="pt")
    ends = [tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids(".")]
    theirs = model.generate(
        **prompt,
        do_sample=False,
        num_beams=width,
        num_return_sequences=width,
        length_penalty=length_penalty,
        max_new_tokens=8,
        eos_token_id=ends,
        return_dict_in_generate=True,
        output_scores=True,
    )
    lengths = (theirs.beam_indices >= 0).sum(1)
    generated = theirs.sequences[:, prompt["input_ids"].shape[1] :]

    search = csx.BeamSearch(width, 8, end_tokens=ends, length_penalty=length_penalty)
    ours = our_beam_search(model, prompt["input_ids"], search)
    assert [found.tokens for found in ours] == [
        tokens[:length].tolist() for tokens, length in zip(generated, lengths, strict=True)
    ]
    assert [found.score for found in ours] == pytest.approx(theirs.sequences_scores, abs=1e-4)


def test_the_scores_given_are_kept_and_a_padded_view_is_solved(recorded):
    scores = torch.from_numpy(recorded)[:, ::2]
    before, expected = scores.clone(), scores.contiguous()
    csx.Decoder("best_of_k").solve(expected, vocab=1000)
    assert torch.equal(DecoderProcessor("best_of_k", vocab=1000)(NO_IDS, scores), expected)
    assert torch.equal(scores, before)
