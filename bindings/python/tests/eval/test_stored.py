"""Evaluations that release 1.0 stored."""

import json
import shutil
from pathlib import Path

import pytest

from libcomposimplex._cli import main

RESULTS = Path("results.jsonl")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("stored-1.0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def summary():
    return json.loads(Path("summary.json").read_text())


def write_task_as_1_0_read_it():
    prompts = ["Six, seven,", "5, 6, 7,", ' "The capital of France is"']
    rows = zip(prompts, ['["8", "eight"]', "8.0", "Paris"], strict=True)
    lines = (json.dumps({"prompt": prompt, "answer": answer}) for prompt, answer in rows)
    Path("task.jsonl").write_text("\n".join(lines))
    edit("experiment.yaml", "data_file: task.csv", "data_file: task.jsonl")


@pytest.mark.parametrize(
    ("task", "fault"),
    [(None, "began this run misread it"), ("prompt,answer\nx,nan\n", "stands for a missing value")],
)
def test_if_its_task_is_read_otherwise_it_is_reported_and_cannot_grow(capsys, task, fault):
    if task:
        Path("task.csv").write_text(task)
    # Release 1.0 found no reply right. With one that is, the figures show whose grades they are.
    RESULTS.write_text(RESULTS.read_text().replace('"correct": false', '"correct": true', 1))
    before = RESULTS.read_bytes()
    assert main(["eval", "experiment.yaml", "--report-only"]) == 0
    assert fault in capsys.readouterr().err
    assert fault in Path("report.md").read_text() and fault in " ".join(summary()["faults"])
    assert (summary()["problems"], summary()["samples"]) == (3, 2)
    rates = {name: each["value"] for name, each in summary()["metrics"]["pass_at_1"].items()}
    assert rates == {"greedy": pytest.approx(1 / 6), "penalised": 0}

    assert main(["eval", "experiment.yaml"]) == 1
    refusal = capsys.readouterr().err
    assert fault in refusal and "--report-only" in refusal
    assert RESULTS.read_bytes() == before


def test_a_completion_is_never_graded_by_another_tasks_answer(capsys):
    RESULTS.write_text("".join(RESULTS.read_text().splitlines(keepends=True)[:-1]))
    before = RESULTS.read_bytes()
    assert main(["eval", "experiment.yaml", "--report-only"]) == 0
    assert "2 of 3 problems.** The rest cannot be generated or graded" in capsys.readouterr().out
    assert RESULTS.read_bytes() == before


def test_with_the_problems_that_it_had_it_resumes_with_the_same_draws():
    def texts():
        records = map(json.loads, RESULTS.read_text().splitlines()[1:])
        return {
            (r["decoder"], r["problem"], r["sample"]): r["text"] for r in records if "text" in r
        }

    whole = texts()
    RESULTS.write_text("".join(RESULTS.read_text().splitlines(keepends=True)[:2]))
    write_task_as_1_0_read_it()
    assert main(["eval", "experiment.yaml"]) == 0
    assert texts() == whole


def test_a_key_that_resolved_configs_have_gained_is_no_difference(capsys):
    edit(RESULTS, '"presence_penalty": 0, ', "")
    assert main(["eval", "experiment.yaml", "--report-only"]) == 0
    edit("experiment.yaml", "1.1}", "1.1, presence_penalty: 1}")
    assert main(["eval", "experiment.yaml", "--report-only"]) == 1
    assert "penalised.presence_penalty: was 0, is now 1" in capsys.readouterr().err
