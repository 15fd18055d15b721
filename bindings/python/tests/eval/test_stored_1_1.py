"""An evaluation that release 1.1 stored."""

import json
import shutil
from pathlib import Path

import pytest

from libcomposimplex._cli import main

RESULTS, SUMMARY = Path("results.jsonl"), Path("summary.json")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("stored-1.1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def values():
    metrics = json.loads(SUMMARY.read_text())["metrics"]
    return {(key, name): each["value"] for key in metrics for name, each in metrics[key].items()}


def completions():
    return [json.loads(line) for line in RESULTS.read_text().splitlines() if '"finish"' in line]


def test_it_is_reported_whole_and_told_of_its_faults(capsys):
    before, figures = RESULTS.read_bytes(), values()
    SUMMARY.unlink()
    assert main(["eval", "experiment.yaml", "--report-only"]) == 0
    assert RESULTS.read_bytes().startswith(before)
    assert values() == figures
    assert "draws at temperature 1" in capsys.readouterr().err
    report, summary = Path("report.md").read_text(), json.loads(SUMMARY.read_text())
    for fault in ('"greedy" is not its preset', '"distinct" are unweighted', "own support"):
        assert fault in report and fault in " ".join(summary["faults"])
    assert summary["metrics"]["kl_q_p"]["distinct"]["difference"] is None
    assert summary["metrics"]["entropy"]["distinct"]["difference"] < 0


def test_it_resumes_with_the_decoders_and_prompts_that_it_had(model_with_start):
    whole, figures = completions(), values()
    RESULTS.write_text("".join(RESULTS.read_text().splitlines(keepends=True)[:2]))
    assert main(["eval", "experiment.yaml"]) == 0
    for now, was in zip(completions(), whole, strict=True):
        assert now["text"] == was["text"]
        assert now["distribution"] == pytest.approx(was["distribution"], abs=1e-4)
    assert values()["kl_q_p", "distinct"] == pytest.approx(figures["kl_q_p", "distinct"], abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("temperature: 1,", "temperature: 2,", "decoders.greedy.temperature: was 1"),
        ("benchmark", "add_bos_token: true\nbenchmark", "add_bos_token: was false, is now true"),
    ],
)
def test_a_change_is_still_refused(capsys, old, new, message):
    experiment = Path("experiment.yaml")
    experiment.write_text(experiment.read_text().replace(old, new))
    assert main(["eval", "experiment.yaml", "--report-only"]) == 1
    assert message in capsys.readouterr().err
