"""The routes through `generate`: reuse, drafts, placeholders, and what it would do unasked."""

import copy
import re
import warnings

import pytest
import torch
import transformers as hf

import libcomposimplex as csx
from libcomposimplex.transformers import DecoderProcessor, generate_arguments

PROMPT = torch.tensor([[5, 6, 7, 5, 6]])


def generate(model, prompt, decoder, steps=8, **more):
    return model.generate(prompt, **{**generate_arguments(decoder), **more}, max_new_tokens=steps)


def seeded():
    return DecoderProcessor({"temperature": 2}, seeds=[3], metrics=True)


@pytest.mark.parametrize("taken", [0, 1, 2, 8])
def test_a_prompt_that_goes_on_from_the_last_call_is_a_prompt(toy, taken):
    used, new = seeded(), seeded()
    longer = generate(toy, PROMPT, used)[:, : PROMPT.shape[1] + taken]
    assert torch.equal(generate(toy, longer, used), generate(toy, longer, new))
    assert used.metrics["entropy"].shape == (8, 1)
    assert (used.metrics["entropy"] == new.metrics["entropy"]).all()


def test_a_loop_of_ones_own_is_followed_by_its_ids(recorded):
    processor, scores = seeded(), torch.from_numpy(recorded[:1])

    def step(*ids):
        processor(torch.tensor([ids]), scores)
        return len(processor.metrics["entropy"]) - 1

    assert [step(1), step(1, 2), step(1, 2, 3), step(1, 8, 9), step(1, 8, 9, 4)] == [0, 1, 2, 0, 1]
    branch = copy.copy(processor)
    processor.reset()
    assert step(1, 8, 9, 4, 5) == 0
    assert len(branch.metrics["entropy"]) == 2


@pytest.mark.parametrize("window", [3, 64, -1])
@pytest.mark.parametrize("vocab", [None, 49000])
def test_placeholders_are_no_part_of_the_history(recorded, window, vocab):
    decoder = csx.Decoder({"frequency_penalty": 1, "penalty_window": window})
    ids = torch.tensor([[4, 5, 6, -200, 49152, 7], [1, 2, 3, 4, 5, 6]])
    expected = torch.from_numpy(recorded[:2])
    log_q = DecoderProcessor(decoder, vocab=vocab)(ids, expected)
    decoder.solve(expected, vocab=vocab, history=[[4, 5, 6, 7], ids[1]])
    assert torch.equal(log_q, expected)


def test_penalties_skip_the_calls_own_left_padding(toy):
    decoder = csx.Decoder({"frequency_penalty": 1})
    prompts = torch.tensor([[0, 0, 7], [5, 6, 7]])
    more = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
    output = generate(
        toy, prompts, decoder, 1, attention_mask=prompts > 0, num_return_sequences=2, **more
    )
    decoder.solve(output.logits[0], history=[[7], [7], [5, 6, 7], [5, 6, 7]])
    assert torch.equal(output.scores[0], output.logits[0])


@pytest.mark.parametrize("window", [2, 4, -1])
def test_a_penalty_that_skips_the_prompt_knows_where_it_ends(toy, window):
    skips = {"frequency_penalty": 1, "penalties_skip_prompt": ["frequency"]}
    decoder = csx.Decoder({**skips, "repetition_penalty": 2, "penalty_window": window})
    prompts = torch.tensor([[0, 0, 7], [5, 6, 7]])
    more = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
    output = generate(toy, prompts, decoder, 5, attention_mask=prompts > 0, **more)
    own_loop = DecoderProcessor(decoder, attention_mask=prompts > 0)
    for step, logits in enumerate(output.logits):
        ids = output.sequences[:, : 3 + step]
        assert torch.equal(own_loop(ids, logits), output.scores[step])
        decoder.solve(logits, history=[ids[0, 2:], ids[1]], prompt_length=[1, 3])
        assert torch.equal(logits, output.scores[step])


def test_the_paged_cache_is_refused_and_others_work(toy):
    with pytest.raises(ValueError, match='"paged".*drops'):
        generate(toy, PROMPT, "best_of_k", cache_implementation="paged")
    assert toy.config._attn_implementation == "sdpa"
    config = hf.GenerationConfig(watermarking_config=generate_arguments({})["watermarking_config"])
    with pytest.raises(ValueError, match='"paged".*drops'):
        copy.deepcopy(toy).init_continuous_batching(config)
    stop = hf.StoppingCriteriaList([hf.EosTokenCriteria(1)])
    static = generate(toy, PROMPT, seeded(), cache_implementation="static", stopping_criteria=stop)
    assert torch.equal(static, generate(toy, PROMPT, seeded()))


def test_prompt_lookup_saves_as_many_passes_as_without_us(model, tokenizer):
    prompt = tokenizer("red green blue yellow " * 3, return_tensors="pt").input_ids[:, :-1]
    passes = []
    with model.register_forward_hook(lambda *_: passes.append(1)):
        plain = model.generate(prompt, max_new_tokens=10, prompt_lookup_num_tokens=4)
        theirs = len(passes)
        ours = generate(model, prompt, {"top_k": 1}, 10, prompt_lookup_num_tokens=4)
    assert torch.equal(ours, plain)
    assert len(passes) - theirs == theirs < 5


def test_prompt_lookup_does_not_draft_a_banned_token(toy):
    fed = []
    with toy.get_input_embeddings().register_forward_pre_hook(lambda _, ids: fed.append(ids[0])):
        config = {"top_k": 3, "logit_bias": {9: "-inf", 8: -5}}
        prompt = torch.tensor([[5, 6, 7, 8, 9, 10, 5, 6]])
        generate(toy, prompt, config, prompt_lookup_num_tokens=4)
    assert fed[0][0, prompt.shape[1] :].tolist() == [7, 8]


@pytest.mark.parametrize("drafter", ["lookup", "same", "other"])
def test_drafts_change_neither_seeded_tokens_nor_metrics(toy, toy_assistant, drafter):
    plain, drafted = seeded(), seeded()
    more = {
        "lookup": {"prompt_lookup_num_tokens": 3},
        "same": {"assistant_model": copy.deepcopy(toy)},
        "other": {"assistant_model": toy_assistant},
    }[drafter]
    assert torch.equal(generate(toy, PROMPT, drafted, **more), generate(toy, PROMPT, plain))
    assert drafted.metrics["entropy"][:8] == pytest.approx(plain.metrics["entropy"], abs=1e-3)


def test_a_watermark_is_switched_off_with_a_warning(toy):
    watermark = hf.WatermarkingConfig(bias=50)
    with warnings.catch_warnings(action="error"):
        plain = generate(toy, PROMPT, {"top_k": 1})
    config = hf.GenerationConfig(watermarking_config=watermark)
    with pytest.warns(UserWarning, match="watermark"):
        generate(toy, PROMPT, "greedy", generation_config=config)

    toy.generation_config.watermarking_config = watermark
    with pytest.warns(UserWarning, match="watermark"):
        assert torch.equal(generate(toy, PROMPT, {"top_k": 1}), plain)
    with warnings.catch_warnings(action="error"):
        assert torch.equal(generate(toy, PROMPT, {"top_k": 1}, watermarking_config=None), plain)
        marked = generate(toy, PROMPT, {"temperature": 0.2}, 20, watermarking_config=watermark)
    detector = hf.WatermarkDetector(toy.config, "cpu", watermark)
    assert detector(marked[:, PROMPT.shape[1] :]).all()


def test_the_manual_lists_exactly_the_settings_that_still_apply(toy, repository):
    settings = {
        "guidance_scale": 2.0,
        "sequence_bias": [[[3], 1.0]],
        "encoder_repetition_penalty": 1.5,
        "repetition_penalty": 1.5,
        "no_repeat_ngram_size": 2,
        "encoder_no_repeat_ngram_size": 2,
        "bad_words_ids": [[3]],
        "min_length": 2,
        "min_new_tokens": 2,
        "forced_bos_token_id": 3,
        "forced_eos_token_id": 3,
        "remove_invalid_values": True,
        "exponential_decay_length_penalty": (1, 1.5),
        "suppress_tokens": [3],
        "begin_suppress_tokens": [3],
        "renormalize_logits": True,
        **dict.fromkeys(("temperature", "top_h", "top_p", "min_p", "typical_p"), 0.5),
        "top_k": 5,
        "epsilon_cutoff": 0.1,
        "eta_cutoff": 0.1,
    }

    def processors(**setting):
        def count(model, input_ids, logits_processor, **_):
            return len(logits_processor)

        toy.generation_config = hf.GenerationConfig(do_sample=True, eos_token_id=1, **setting)
        return generate(toy, PROMPT, "best_of_k", custom_generate=count)

    plain = processors()
    applied = {name for name, value in settings.items() if processors(**{name: value}) > plain}
    manual = (repository / "docs" / "python.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (still applies|is switched off)[^|]*\|(.*)", manual, re.MULTILINE)
    for verdict, expected in (
        ("still applies", applied),
        ("is switched off", {*settings} - applied),
    ):
        listed = re.findall(r"`(\w+)`", "".join(names for kind, names in rows if kind == verdict))
        assert {*listed} - {
            "prefix_allowed_tokens_fn",
            "num_beams",
            "assistant_ensemble_weight",
            "watermarking_config",
        } == expected


def test_a_processor_that_release_1_0_pickled(recorded, from_release_1_0):
    processor = from_release_1_0("processor")
    assert processor.metrics["entropy"][0] == pytest.approx([9.080819, 8.315324])
    log_q = processor(torch.tensor([[0, 260], [5, 6]]), torch.from_numpy(recorded[:2]))
    assert log_q.argmax(1).tolist() == [7021, 5101]
    assert processor.metrics["entropy"].shape == (1, 2)
