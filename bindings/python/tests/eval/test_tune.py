"""`tune`, against listing every reply of a tiny model."""

import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

from libcomposimplex import Decoder, Sampler, run
from libcomposimplex.eval.engines.base import Codec, Draft
from libcomposimplex.eval.engines.transformers import load_model
from libcomposimplex.eval.plan import halves
from libcomposimplex.eval.tasks.base import Problem
from libcomposimplex.eval.tune import rows
from libcomposimplex.eval.tune.answers import Speller, Tree
from libcomposimplex.eval.tune.grid import PLAIN_TEMPERATURES, grid
from libcomposimplex.eval.tune.search import pass_rates, search

DECODERS = [
    "temperature: 1.3",
    "{preset: best_of_k, top_k: 7, lambda: 8}",
    "{top_k: 7, temperature: 3, presence_penalty: 1, logit_bias: {1: 2}}",
    "{top_k: 2, chooser: argmax}",
    "{chooser: argmax, logit_bias: {1: 9}}",
    "{frequency_penalty: 1, penalties_skip_prompt: [frequency]}",
]


def every_reply(model, codec, prompt, limit):
    """Each reply's text, and its probability under each of the decoders."""
    decoders = list(map(Decoder, DECODERS))
    starts = {(): np.ones(len(decoders))}
    while starts:
        texts = [prompt + start for start in starts]
        with torch.no_grad():
            logits = model(torch.tensor(texts)).logits[:, -1, : codec.vocab].numpy()
        q = np.stack([logits] * len(decoders))
        for decoder, block in zip(decoders, q):
            seeds = range(len(texts))
            context = {"history": texts, "prompt_length": len(prompt)}
            chosen = run(decoder, block, seed=seeds, token=True, overwrite="prob", **context)
            if not decoder.needs(codec.vocab).seed:
                block[:] = np.eye(codec.vocab)[chosen.token]
        longer = {}
        for row, (start, reach) in enumerate(starts.items()):
            for token in range(codec.vocab):
                draft = Draft(prompt, 0, limit, tokens=list(start))
                if codec.extend(draft, token):
                    longer[*start, token] = reach * q[:, row, token]
                else:
                    yield codec.text(draft), reach * q[:, row, token]
        starts = longer


@pytest.mark.parametrize(
    ("benchmark", "match", "answer", "stops", "counted"),
    [
        ("CUSTOM", "exact", 12, ["\n"], r" ?12[. ]?\Z"),
        ("CUSTOM", "exact", [1, 12, "1."], ["\n", "\n\n"], r" ?(1\.?|12)[. ]?\Z"),
        ("CUSTOM", "exact", 1.0, ["{ "], r" ?1[. ]?\Z"),
        ("CUSTOM", "exact", 12121, [], r"12121"),
        ("CUSTOM", "contains", 2, [], r" ?2(?!\d|\.\d)"),
        ("MATH", None, "1}", [], r"\{1\}\}"),
    ],
)
def test_the_probability_is_that_of_every_reply_with_a_given_spelling(
    load_task, tiny_model, monkeypatch, benchmark, match, answer, stops, counted
):
    monkeypatch.setattr(rows, "CANDIDATES", 8)
    file = [{"prompt": prompt, "answer": answer} for prompt in ("12 1", "2")]
    keys = {"evaluation": {"match": match}, "stop_sequences": stops}
    task, problems = load_task(benchmark, file, **keys)
    experiment = task.experiment.model_copy(update={"model_name": tiny_model})
    codec = Codec(experiment, experiment.transformers)
    model = load_model(experiment, codec)
    limit = 3 if answer == "1}" else 4
    speller = Speller(task, codec)
    trees = [speller.tree(problem, limit) for problem in problems]
    found = rows.Rows(model, codec.vocab, trees, {})
    found = np.array([found.probabilities(Decoder(config)) for config in DECODERS])
    for problem, tree, probabilities in zip(problems, trees, found.T):
        replies = every_reply(model, codec, tree.prompt, limit)
        right = [(text, p) for text, p in replies if re.match(counted, text)]
        assert probabilities == pytest.approx(sum(p for _, p in right) + 0 * found[:, 0], rel=1e-3)
        assert benchmark == "MATH" or all(task.grade(problem, text).correct for text, _ in right)
    assert found.any() == (answer != 12121)


@pytest.mark.parametrize(
    "config",
    ["mirostat: {tau: 2, eta: 1.5}", "{min_p: 0.01, adaptive_p: {target: 0.2, decay: 0.2}}"],
)
def test_a_sampler_with_state_is_followed_along_the_answer(load_task, tiny_model, config):
    task, (problem,) = load_task("CUSTOM", [{"prompt": "21", "answer": "x"}])
    experiment = task.experiment.model_copy(update={"model_name": tiny_model})
    codec = Codec(experiment, experiment.transformers)
    model, prompt = load_model(experiment, codec), codec.encode(problem.prompt)
    for seed in range(5):
        sampler, drawn, log_prob = Sampler(config, seed), (), 0
        sampler.accept(prompt)
        for _ in range(4):
            with torch.no_grad():
                logits = model(torch.tensor([prompt + drawn])).logits[:, -1]
            results = run([sampler], logits, vocab=codec.vocab, advance=True)
            drawn, log_prob = (*drawn, int(results.token[0])), log_prob + results.log_prob[0]
        finishers = {drawn[:n]: np.array(drawn[3:] * (n == 3), np.intp) for n in range(4)}
        found = rows.Rows(model, codec.vocab, [Tree(prompt, finishers)], {})
        assert found.probabilities(Decoder(config)) == pytest.approx([np.exp(log_prob)], rel=1e-3)


def test_pass_at_k_follows_from_the_probability():
    assert pass_rates(np.array([0.1, 0.5]), 4) == pytest.approx(
        np.array([[0.1, 0.5], [0.3439, 0.9375], [0.4, 1]])
    )


def test_it_chooses_on_one_half_and_reports_on_the_other():
    lucky = len(PLAIN_TEMPERATURES)

    def batch(by_decoder):
        return lambda decoder: np.full(6, by_decoder.get(decoder, 0.0))

    held_out = [batch({3: 0.25, 4: 0.9, lucky: 0.125})] * 2
    findings = search(range(lucky + 1), 2, [batch({3: 0.2, lucky: 0.3})], held_out)
    choice = findings.choices["spread"]
    assert (choice.tuned, choice.plain, choice.gain) == (lucky, 3, -0.25)
    assert choice.interval == (-0.25, -0.25)
    assert findings.rates[lucky] == pytest.approx([0.125, 15 / 64, 0.25])


def test_memory_does_not_follow_the_decoders():
    def peak(decoders):
        batches = [lambda _: np.full(5000, 0.1)]
        tracemalloc.start()
        search(range(decoders), 16, batches, batches)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(400) < 1.1 * peak(25)


def test_the_halves_ignore_the_files_order():
    problems = [Problem(str(number), f"{number}?", None) for number in range(41)]
    choosing, held_out = halves(problems)
    assert (len(choosing), len(held_out)) == (20, 21)
    assert halves(problems[::-1]) == (choosing[::-1], held_out[::-1])
    assert choosing != problems[:20]


def test_the_grid_keeps_the_baselines_edits_and_takes_the_users_k():
    baseline = Decoder("{preset: best_of_k, repetition_penalty: 1.2, logit_bias: {3: -.inf}}")
    configs = [Decoder(config).config for config in grid(baseline, 5)]
    assert len(set(map(json.dumps, configs))) == 200
    for config in configs:
        assert config["repetition_penalty"] == 1.2
        assert config["logit_bias"] == baseline.config["logit_bias"]
        assert config["regularizers"][-1].get("K", 5) == 5


def test_what_it_predicts_is_what_eval_measures(evaluate, tiny_experiment):
    status, printed = evaluate(tiny_experiment, name="tune")
    assert status == 0
    assert "given spellings" in printed and "Tried 201 decoders on 20 problems" in printed
    assert Path("out/tune/pass_at_k.png").read_bytes().startswith(b"\x89PNG")
    summary = json.loads(Path("out/tune/summary.json").read_text())
    predicted = summary["decoders"][summary["choices"]["independent"]["tuned"]]
    assert Decoder("out/tune/independent.json").config == Decoder(predicted["config"]).config
    assert json.dumps(predicted["config"]) in printed

    tiny_experiment["run"] |= {"held_out": True, "num_samples": 48}
    assert evaluate({**tiny_experiment, "decoders": {"tuned": predicted["config"]}})[0] == 0
    measured = json.loads(Path("out/summary.json").read_text())
    assert measured["problems"] == 20
    # Three standard errors of 960 samples, at the most.
    assert measured["metrics"]["pass_at_1"]["tuned"]["value"] == pytest.approx(
        predicted["pass_at_1"], abs=3 * (predicted["pass_at_1"] / 960) ** 0.5
    )


@pytest.mark.parametrize(
    ("changes", "flags", "message"),
    [
        ({"benchmark": "IFEVAL"}, [], "IFEVAL has no short reference answers"),
        ({"benchmark": "LIVECODEBENCH_V6"}, [], "has no short reference answers"),
        ({"run": {"max_examples": 1}}, [], "2 problems or more"),
        ({}, ["-k", "0"], "from 1 to 4096"),
        ({"transformers": {"max_model_len": 3}}, [], "leave no room"),
    ],
)
def test_a_mistake_is_named(evaluate, tiny_experiment, changes, flags, message):
    status, printed = evaluate({**tiny_experiment, **changes}, *flags, name="tune")
    assert status == 1
    assert message in printed


def test_it_says_when_the_model_never_gives_the_spellings(evaluate, tiny_experiment):
    Path("task.jsonl").write_text('{"prompt": "1", "answer": 12121}\n' * 2)
    assert "almost never gives those spellings" in evaluate(tiny_experiment, name="tune")[1]
