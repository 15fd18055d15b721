"""Spread and distinct draws in `eval`."""

import json
import math
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch

from libcomposimplex import Decoder, Sampler
from libcomposimplex.eval.engines.base import Codec, Draft
from libcomposimplex.eval.engines.transformers import TransformersEngine, load_model
from libcomposimplex.eval.experiment import Experiment
from libcomposimplex.eval.metrics import Attempts
from libcomposimplex.eval.statistics import pass_at_k, spread_pass_at_k

RESULTS = Path("out/results.jsonl")


@pytest.mark.parametrize(("size", "k"), [(8, 1), (8, 2), (8, 4), (8, 8), (6, 1), (6, 3), (12, 4)])
def test_the_estimate_is_what_a_group_of_k_would_get(size, k):
    logits, seeds = np.log(np.array([0.45, 0.2, 0.35], np.float32)), range(400)
    groups = [
        [member.next(logits) == 1 for member in Sampler.spread_group("{}", count=size, seed=seed)]
        for seed in seeds
    ]
    right = min(1, 0.2 * k)
    assert np.mean([spread_pass_at_k(group, k) for group in groups]) == pytest.approx(
        right, abs=0.02
    )
    if 1 < k < size:
        assert np.mean([pass_at_k(group, k) for group in groups]) < right - 0.02


@pytest.fixture(scope="module")
def tiny(tiny_model):
    """Draws groups of 8 replies of up to 3 tokens, and gives a reply's probability."""
    experiment = Experiment(model_name=tiny_model, stop_sequences=["\n", "11"])
    codec = Codec(experiment, experiment.transformers)
    model = load_model(experiment, codec)
    prompt = codec.encode("21")

    def draw(decoder, draws, seeds):
        groups = [[Draft(prompt, seed, 3, draws, n, 8) for n in range(8)] for seed in seeds]
        drafts = [draft for group in groups for draft in group]
        finished = TransformersEngine(model, codec).generate(decoder, drafts)
        assert sorted(finished) == list(range(len(drafts)))
        return groups

    def probability(decoder, tokens):
        with torch.no_grad():
            rows = model(torch.tensor([prompt + tokens[:-1]])).logits[0, len(prompt) - 1 :]
        histories = [prompt + tokens[:length] for length in range(len(tokens))]
        decoder.solve(rows, vocab=codec.vocab, history=histories)
        return math.exp(rows[range(len(tokens)), tokens].sum())

    return draw, probability


def test_a_spread_group_holds_each_reply_as_often_as_it_should(tiny):
    draw, probability = tiny
    decoder = Decoder("{temperature: 0.5, presence_penalty: 0.3}")
    for group in draw(decoder, "spread", range(20)):
        for tokens, count in Counter(tuple(draft.tokens) for draft in group).items():
            assert abs(count - 8 * probability(decoder, tokens)) < 1


def test_distinct_samples_differ_end_rightly_and_start_with_an_ordinary_one(tiny):
    draw, probability = tiny
    decoder = Decoder("{temperature: 0.7, presence_penalty: 0.3}")
    groups = draw(decoder, "distinct", range(300))
    assert all(len({tuple(draft.tokens) for draft in group}) == 8 for group in groups)
    for tokens, count in Counter(tuple(group[0].tokens) for group in groups).most_common(3):
        expected = 300 * probability(decoder, tokens)
        assert abs(count - expected) < 4 * math.sqrt(expected)

    ordinary = {tuple(d.tokens): d for group in draw(decoder, "spread", range(99)) for d in group}
    shared = [d for group in groups for d in group if tuple(d.tokens) in ordinary]
    assert {draft.finish for draft in shared} == {"end", "stop", "length"}
    for draft in shared:
        assert draft.finish == ordinary[tuple(draft.tokens)].finish
        assert draft.distribution == pytest.approx(
            ordinary[tuple(draft.tokens)].distribution, abs=1e-4
        )


def test_a_distinct_sample_votes_with_its_probability(tiny):
    draw, probability = tiny

    def shares(group, k):
        ranks = [draft.rank for draft in group]
        weights = np.array(Attempts(None, [], [], None, "distinct", ranks, True).weights(k))
        return zip((tuple(draft.tokens) for draft in group), weights / weights.sum())

    decoder = Decoder("temperature: 0.5")
    groups = draw(decoder, "distinct", range(60))
    [(likeliest, _)] = Counter(tuple(group[0].tokens) for group in groups).most_common(1)
    for k in (4, 8):
        share = np.mean([dict(shares(group, k)).get(likeliest, 0) for group in groups])
        assert share == pytest.approx(probability(decoder, likeliest), abs=0.05)
        assert abs(share - 1 / k) > 0.1

    # All three sequences are drawn, and then again, so the shares are exact.
    decoder = Decoder("{top_k: 2, logit_bias: {0: 51, 1: 50}}")
    for tokens, share in list(shares(draw(decoder, "distinct", [0])[0], 8))[:3]:
        assert share == pytest.approx(probability(decoder, tokens), rel=1e-3)


def test_a_vote_over_every_sequence_finds_the_likeliest(evaluate, tiny_experiment):
    tiny_experiment["sampler"] = {"max_new_tokens": 1, "logit_bias": {1: 50, 2: 50}, "top_k": 2}
    tiny_experiment["evaluation"]["metrics"] = ["sc_at_4"]
    tiny_experiment["decoders"] = {"greedy": "greedy", "distinct": {"draws": "distinct"}}
    assert evaluate(tiny_experiment)[0] == 0
    votes = json.loads(Path("out/summary.json").read_text())["metrics"]["sc_at_4"]
    assert 0 < votes["greedy"]["value"] < 1 and votes["distinct"]["difference_interval"] == [0, 0]


@pytest.mark.parametrize("draws", ["independent", "spread", "distinct"])
def test_a_penalty_can_skip_the_prompt(tiny, draws):
    # Token 1 is in the prompt, and is chosen until a penalty sees it.
    config = {"top_k": 1, "logit_bias": {1: 50}, "presence_penalty": 100}
    for skipped, count in (([], 0), (["presence"], 1)):
        (group,) = tiny[0](Decoder({**config, "penalties_skip_prompt": skipped}), draws, [0])
        assert group[0].tokens.count(1) == count


def test_mirostat_moves_as_it_draws(tiny):
    # The first bound keeps one token. Its surprise of 0 then lifts the bound far up.
    decoder = Decoder("mirostat: {tau: 0.01, eta: 5000}")
    (group,) = tiny[0](decoder, "independent", [0])
    assert len(group[0].tokens) > 1 and group[0].distribution["entropy"] > 0


def test_too_few_sequences_are_repeated(tiny):
    (group,) = tiny[0](Decoder("greedy"), "distinct", [0])
    assert len({tuple(draft.tokens) for draft in group}) == 1 and group[7].tokens


def records(kind):
    lines = map(json.loads, RESULTS.read_text().splitlines())
    found = (record for record in lines if record.get("type") == kind)
    return {(each["decoder"], each["problem"], each["sample"]): each for each in found}


@pytest.fixture
def experiment(tiny_experiment):
    tiny_experiment["run"]["max_examples"] = 12
    tiny_experiment["evaluation"]["metrics"] += ["distinct_answers"]
    tiny_experiment["transformers"]["batch_size"] = 22
    sweep = {"draws": ["independent", "Spread", "distinct"]}
    return {**tiny_experiment, "decoders": {"a": {"sweep": sweep, "logit_bias": {1: 2, 4: 2}}}}


def test_each_kind_of_draws_gets_its_estimator(evaluate, experiment):
    assert evaluate(experiment)[0] == 0
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["draws"] == {"a": "independent", "a spread": "spread", "a distinct": "distinct"}
    correct, answers = defaultdict(list), defaultdict(set)
    for (name, problem, _), grade in records("grade").items():
        correct[name].append(grade["correct"])
        answers[name] |= {(problem, grade["answer"])} if "answer" in grade else set()
    spread, distinct = (np.reshape(correct[f"a {n}"], (12, 2, 2)) for n in ("spread", "distinct"))
    metrics = summary["metrics"]
    assert metrics["pass_at_2"]["a spread"]["value"] == pytest.approx(spread.any(axis=2).mean())
    assert metrics["pass_at_2"]["a distinct"]["value"] == pytest.approx(
        distinct[:, 0].any(1).mean()
    )
    assert spread.any() and distinct.any()
    for name, found in answers.items():
        assert metrics["distinct_answers"][name]["value"] == pytest.approx(len(found) / 12)


def test_a_half_stored_group_resumes_but_cannot_grow(evaluate, experiment):
    def texts():
        return {key: record["text"] for key, record in records("completion").items()}

    assert evaluate(experiment)[0] == 0
    whole = texts()
    lines = RESULTS.read_text().splitlines(keepends=True)
    RESULTS.write_text("".join(line for line in lines if '"sample": 2' not in line))
    assert evaluate(experiment)[0] == 0
    assert texts() == whole
    experiment["run"]["num_samples"] = 8
    assert "group_size: was 4, is now 8" in evaluate(experiment)[1]


def test_only_divisors_are_reported_for_a_spread_group(evaluate, experiment):
    experiment["run"] |= {"num_samples": 6, "max_examples": 1}
    printed = evaluate(experiment)[1]
    assert "pass@2" in printed and "pass@6" in printed and "pass@4" not in printed


@pytest.mark.parametrize(
    ("changes", "flags", "message"),
    [
        ({"evaluation": {"metrics": ["sc_at_3"]}}, [], "a k that divides run.num_samples"),
        ({"run": {"num_samples": 5000}}, [], "run.num_samples up to 4096"),
        ({}, ["--backend", "vllm"], "distinct draws, which need --backend transformers"),
        ({"sampler": {"chooser": "argmax"}}, [], "cannot use `chooser: argmax`"),
        ({"sampler": {"mirostat": {"tau": 3}}}, [], "cannot use mirostat or adaptive_p"),
        ({"decoders": {"a": {"draws": "even"}}}, [], "a.draws: Input should be 'independent', "),
    ],
)
def test_a_mistake_is_named(evaluate, experiment, changes, flags, message):
    status, printed = evaluate({**experiment, **changes}, *flags)
    assert status == 1
    assert message in printed
