"""Evaluations that release 1.0 stored."""

import json
import shutil
from pathlib import Path

import pytest

from libcomposimplex._cli import main
from libcomposimplex.eval.experiment import Experiment
from libcomposimplex.eval.stored_problems import digest, find_problems
from libcomposimplex.eval.tasks import make_task
from libcomposimplex.eval.tasks.base import Problem

RESULTS = Path("results.jsonl")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("stored-1.0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def greedy_pass_at_1():
    return json.loads(Path("summary.json").read_text())["metrics"]["pass_at_1"]["greedy"]["value"]


def test_it_opens_and_is_graded_again_by_the_right_answers(capsys):
    before = RESULTS.read_bytes()
    assert b'"correct": true' not in before
    assert main(["eval", "experiment.yaml", "--report-only"]) == 0
    assert greedy_pass_at_1() == pytest.approx(2 / 3)
    notes = capsys.readouterr().err
    assert "misread 1 of these prompts" in notes and "misread some answers" in notes
    regraded = RESULTS.read_bytes()
    assert regraded.startswith(before)
    assert main(["eval", "experiment.yaml", "--report-only"]) == 0
    assert RESULTS.read_bytes() == regraded


def test_it_resumes_with_the_prompts_and_draws_that_it_had():
    def texts():
        records = map(json.loads, RESULTS.read_text().splitlines()[1:])
        return {
            (r["decoder"], r["problem"], r["sample"]): r["text"] for r in records if "text" in r
        }

    whole = texts()
    RESULTS.write_text("".join(RESULTS.read_text().splitlines(keepends=True)[:2]))
    assert main(["eval", "experiment.yaml"]) == 0
    assert texts() == whole


def test_a_key_that_resolved_configs_have_gained_is_no_difference(capsys):
    edit(RESULTS, '"presence_penalty": 0, ', "")
    assert main(["eval", "experiment.yaml", "--report-only"]) == 0
    edit("experiment.yaml", "1.1}", "1.1, presence_penalty: 1}")
    assert main(["eval", "experiment.yaml", "--report-only"]) == 1
    assert "penalised.presence_penalty: was 0, is now 1" in capsys.readouterr().err


def test_a_changed_task_is_still_refused(capsys):
    edit("task.csv", "France", "Spain")
    assert main(["eval", "experiment.yaml", "--report-only"]) == 1
    assert "problems_sha256: was" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "was", "now"),
    [
        ("t.jsonl", '{"prompt": "x", "answer": 2.50}', "2.5", "2.50"),
        ("t.jsonl", '{"prompt": "x", "answer": NaN}', "NaN", "NaN"),
        ("t.csv", "prompt,answer,answer\nx,8,eight\n", "eight", "eight"),
    ],
)
def test_a_file_that_is_read_otherwise_now_or_refused_goes_on(name, content, was, now):
    Path(name).write_text(content)
    task = make_task(Experiment(model_name="m", benchmark="CUSTOM", data_file=name))
    stored = digest([Problem("1", "x", [was])])
    assert find_problems(task, stored) == ([Problem("1", "x", [now])], stored)
