"""`generate` samples q and reports ln q, or the processor raises."""

import copy
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

import libcomposimplex as csx
from libcomposimplex.transformers import DecoderProcessor, _call, generate_arguments

PROMPT = torch.tensor([[5, 6, 7, 5, 6]])
SCORES = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
PLAIN = {"do_sample": True, "top_k": 0}


def bare(model, processor, **settings):
    return model.generate(PROMPT, logits_processor=[processor], max_new_tokens=3, **settings)


def prepared(model, processor, **more):
    return model.generate(PROMPT, **{**generate_arguments(processor), "max_new_tokens": 3, **more})


def log_q(config, logits):
    solved = torch.empty_like(logits)
    csx.Decoder(config).solve(logits, out=solved)
    return solved


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "do_sample=False"),
        ({"do_sample": True}, "top_k=50"),
        *(
            ({**PLAIN, name: 0.5}, f"{name}=0.5")
            for name in ("temperature", "top_p", "top_h", "min_p", "typical_p", "eta_cutoff")
        ),
        ({**PLAIN, "epsilon_cutoff": 0.5}, "epsilon_cutoff=0.5"),
        ({**PLAIN, "num_beams": 2}, "num_beams=2.*BeamSearch"),
    ],
)
def test_a_bare_processor_names_what_would_change_q(toy, settings, named):
    processor = DecoderProcessor({"temperature": 2})
    prepared(toy, processor)
    with pytest.raises(ValueError, match=named) as refusal:
        bare(toy, processor, **settings)
    assert "generate_arguments" in str(refusal.value)


def test_a_bare_processor_runs_where_nothing_would_change_q(toy):
    output = bare(toy, DecoderProcessor({"temperature": 2}), **PLAIN, min_p=0.0, **SCORES)
    assert torch.equal(output.scores[0], log_q({"temperature": 2}, output.logits[0]))
    for processor in (DecoderProcessor("greedy"), DecoderProcessor({}, seeds=[4])):
        for settings in ({}, {"do_sample": True, "temperature": 0.3, "top_p": 0.5}):
            assert torch.equal(bare(toy, processor, **settings), prepared(toy, processor))


def test_an_edit_is_refused_if_only_the_model_asked_for_it(toy):
    processor = DecoderProcessor("greedy")
    toy.generation_config.repetition_penalty = 3.0
    with pytest.raises(ValueError, match="repetition_penalty=3.0"):
        bare(toy, processor)
    with pytest.raises(ValueError, match="repetition_penalty=3.0"):
        bare(toy, processor, generation_config=toy.generation_config)
    theirs = toy.generate(PROMPT, max_new_tokens=3)
    assert torch.equal(bare(toy, processor, repetition_penalty=3.0), theirs)

    toy.generation_config = hf.GenerationConfig(watermarking_config=hf.WatermarkingConfig())
    with pytest.raises(ValueError, match="the model's watermarking_config"):
        bare(toy, DecoderProcessor({}), **PLAIN)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"num_beams": 2}, "num_beams=2"),
        ({"temperature": 0.5, **SCORES}, "temperature=0.5"),
        ({"renormalize_logits": True, **SCORES}, "renormalize_logits=True"),
        ({"watermarking_config": hf.WatermarkingConfig()}, "no watermark"),
    ],
)
def test_what_our_own_draw_would_defeat_is_refused(toy, settings, named):
    with pytest.raises(ValueError, match=named):
        prepared(toy, DecoderProcessor({}, seeds=[1] * settings.get("num_beams", 1)), **settings)


def test_an_assistant_gets_no_share_of_the_distribution(toy, toy_assistant):
    processor = DecoderProcessor({}, seeds=[1])
    expected = prepared(toy, processor, max_new_tokens=12)
    toy.generation_config.assistant_ensemble_weight = 0.01
    drafted = prepared(toy, processor, assistant_model=toy_assistant, max_new_tokens=12)
    assert torch.equal(drafted, expected)
    with pytest.raises(ValueError, match="assistant_ensemble_weight=0.01"):
        bare(toy, processor, assistant_model=toy_assistant, **PLAIN)


@pytest.mark.parametrize("on_a_device", [False, True])
@pytest.mark.parametrize("draws", [{}, {"seeds": [1, 2, 3]}, {"spread": True}], ids=str)
def test_scores_and_records_give_ln_q_whoever_draws(toy, as_if_on_a_device, draws, on_a_device):
    config = {"top_k": 20, "temperature": 2}
    processor = DecoderProcessor(config, distributions=True, **draws)
    toy.generation_config.renormalize_logits = True
    if on_a_device:
        as_if_on_a_device()
    output = prepared(toy, processor, num_return_sequences=3, **SCORES)
    expected = torch.stack([log_q(config, logits) for logits in output.logits], dim=1)
    drawn = expected.gather(2, output.sequences[:, -3:, None])[..., 0]
    assert (drawn < -0.1).all()
    assert torch.equal(toy.compute_transition_scores(output.sequences, output.scores), drawn)

    recorded = copy.copy(processor).distributions
    for sequence, step in np.ndindex(3, 3):
        tokens, values = recorded[step][sequence]
        assert tokens.tolist() == expected[sequence, step].isfinite().nonzero()[:, 0].tolist()
        assert values.tolist() == expected[sequence, step, tokens].tolist()
    with pytest.raises(ValueError, match="distributions=True"):
        _ = DecoderProcessor(config).distributions


def test_a_processor_with_state_refuses_two_calls_at_once(toy):
    processor = DecoderProcessor({"mirostat": {"version": 2}})

    def interrupt(input_ids, scores):
        if input_ids.shape[1] == PROMPT.shape[1] + 1:
            other = threading.Thread(target=prepared, args=(toy, processor))
            other.start()
            other.join()
        return scores

    with pytest.raises(ValueError, match="another call"):
        toy.generate(PROMPT, max_new_tokens=3, **generate_arguments(processor, interrupt))


def test_a_release_that_renames_what_we_read_is_refused(monkeypatch):
    assert _call._code_with("_sample", "unfinished_sequences") is not None
    monkeypatch.setattr(hf.GenerationMixin, "_sample", lambda self, running: None)
    with pytest.raises(ImportError, match="_sample has no unfinished_sequences"):
        _call._code_with("_sample", "unfinished_sequences")


def test_a_processor_that_release_1_1_pickled():
    saved = Path(__file__).parents[1] / "pickles-1.1" / "processor.pickle"
    processor = pickle.loads(saved.read_bytes())
    # The first row's mask hides token 0 from the penalty, which leaves it three tokens and not two.
    assert processor.metrics["entropy"][0] == pytest.approx([1.09902382, 0.69438112])
    assert processor(torch.tensor([[0, 1], [2, 3]]), torch.zeros(2, 4)).argmax(1).tolist() == [0, 1]
    assert processor.metrics["entropy"][0] == pytest.approx([1.09902382, 0.69438112])


def test_a_processor_that_release_1_2_pickled() -> None:
    saved = Path(__file__).parents[1] / "pickles-1.2" / "processor.pickle"
    processor = pickle.loads(saved.read_bytes())
    # The first row's mask hides token 0 from the penalty, which leaves it three tokens and not two.
    expected = np.array([[1 / 3, 0, 1 / 3, 1 / 3], [1 / 2, 1 / 2, 0, 0]])
    assert processor.metrics["entropy"][0] == pytest.approx(np.log([3, 2]))
    for recorded, q in zip(processor.distributions[0], expected, strict=True):
        assert np.exp(recorded.log_q) == pytest.approx(q[recorded.tokens])
    log_q = processor(torch.tensor([[0, 1], [2, 3]]), torch.zeros(2, 4))
    assert log_q.exp().numpy() == pytest.approx(expected)
