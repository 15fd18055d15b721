"""Whole runs, on SmolLM2-135M-Instruct."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from libcomposimplex.eval import plots
from libcomposimplex.eval.solver_study import mean_distances, study
from libcomposimplex.transformers import DecoderProcessor, generate_arguments

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = [
    {"prompt": "The capital of France is", "answer": "Paris"},
    {"prompt": "Monday, Tuesday, Wednesday,", "answer": "Thursday"},
    {"prompt": "My favourite thing about winter is the", "answer": "xylophone"},
]
RESULTS = Path("out/transformers/results.jsonl")


@pytest.fixture
def experiment(tmp_path):
    (tmp_path / "task.jsonl").write_text("".join(json.dumps(row) + "\n" for row in TASK))
    return {
        "model_name": MODEL,
        "benchmark": "CUSTOM",
        "data_file": "task.jsonl",
        "sampler": {"max_new_tokens": 5},
        "decoders": {"greedy": "greedy", "best": "best_of_k"},
        "run": {"num_samples": 2, "output_dir": "out/{backend}"},
        "evaluation": {"match": "contains", "metrics": ["pass_at_k"]},
        "transformers": {"batch_size": 2},
    }


def completions():
    records = map(json.loads, RESULTS.read_text().splitlines())
    return [record for record in records if record.get("type") == "completion"]


def texts():
    return sorted((c["decoder"], c["problem"], c["sample"], c["text"]) for c in completions())


def test_a_run_reports_what_generate_would_give(evaluate, experiment):
    del experiment["evaluation"]["metrics"]
    status, printed = evaluate(experiment)
    assert status == 0
    assert "pass@2, first 2" in printed

    metrics = json.loads(RESULTS.with_name("summary.json").read_text())["metrics"]
    assert metrics["pass_at_1"]["greedy"]["value"] == pytest.approx(2 / 3)
    assert metrics["all_pass_at_2"]["greedy"]["value"] == pytest.approx(2 / 3)
    assert metrics["entropy"]["greedy"]["value"] == 0
    diversity = metrics["semantic_reasoning_diversity"]
    assert diversity["greedy"]["value"] < 1e-6 < diversity["best"]["value"]
    for name in ("pass_at_k.png", "divergence_utility.png"):
        assert RESULTS.with_name(name).read_bytes().startswith(b"\x89PNG")

    assert len({(c["problem"], c["sample"], c["seed"]) for c in completions()}) == 6
    last = completions()[-1]
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    inputs = tokenizer(TASK[2]["prompt"], return_tensors="pt")
    processor = DecoderProcessor("best_of_k", seeds=[last["seed"]], metrics=True)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokens = model.generate(**inputs, max_new_tokens=5, **generate_arguments(processor))
    assert last["text"] == tokenizer.decode(tokens[0, inputs.input_ids.shape[1] :])
    means = {name: column.mean() for name, column in processor.metrics.items()}
    assert last["distribution"] == pytest.approx(means, abs=1e-3)


def test_a_killed_run_resumes_with_nothing_lost_or_repeated(evaluate, experiment):
    assert evaluate(experiment)[0] == 0
    whole = texts()
    RESULTS.unlink()

    command = [sys.executable, "-m", "libcomposimplex", "eval", "experiment.yaml"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not (RESULTS.exists() and b"finish" in RESULTS.read_bytes()):
            time.sleep(0.01)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    before = RESULTS.read_bytes()
    assert len(completions()) < len(whole)
    RESULTS.write_bytes(before + b'{"type": "completion", "deco')

    assert evaluate(experiment)[0] == 0
    assert RESULTS.read_bytes().startswith(before)
    assert texts() == whole

    finished = RESULTS.read_bytes()
    assert evaluate(experiment)[0] == 0
    status, printed = evaluate({**experiment, "sampler": {"max_new_tokens": 6}})
    assert status == 1
    assert "decoders.best.max_new_tokens: was 5, is now 6" in printed
    assert RESULTS.read_bytes() == finished


def test_a_file_of_format_version_1_opens_whole(evaluate, experiment):
    stored = Path(__file__).with_name("results-v1.jsonl").read_bytes()
    RESULTS.parent.mkdir(parents=True)
    RESULTS.write_bytes(stored)
    status, printed = evaluate(experiment, "--report-only")
    assert status == 0 and RESULTS.read_bytes().startswith(stored)
    # The grader has been corrected since, and comes to the same verdicts here.
    added = RESULTS.read_bytes()[len(stored) :].replace(b"contains 3", b"contains 1")
    assert sorted(added.splitlines()) == sorted(re.findall(rb'.*"type": "grade".*', stored))
    assert "Problems: 3. Samples of each: 2." in printed

    RESULTS.write_bytes(stored.replace(b'"version": 1', b'"version": 999'))
    assert "upgrade libcomposimplex" in evaluate(experiment)[1]


@pytest.mark.parametrize("problems", [9, 10])
def test_an_interval_is_promised_only_if_there_is_one(
    evaluate, tiny_experiment, problems, monkeypatch
):
    labels = []
    monkeypatch.setattr(plots, "save", lambda figure, _: labels.append(figure.axes[1].get_ylabel()))
    tiny_experiment["run"]["max_examples"] = problems
    _, printed = evaluate({**tiny_experiment, "decoders": {"a": {}, "b": "greedy"}})
    assert ("95%" in printed) == ("95%" in labels[0]) == ("]" in printed) == (problems == 10)


def test_generated_code_runs_only_behind_the_flag(evaluate):
    status, printed = evaluate({"model_name": MODEL, "benchmark": "LIVECODEBENCH_V6"})
    assert status == 1
    assert "--allow-code-execution" in printed


def test_the_solver_study(recorded, tmp_path):
    for distances in mean_distances(recorded, "best_of_k").values():
        assert np.all(np.diff(distances) < 1e-6)
        assert distances[-1] < distances[0] / 4
    assert "Mean L1 distance over 8 rows" in study(recorded, tmp_path / "study.png")
    assert (tmp_path / "study.png").exists()
