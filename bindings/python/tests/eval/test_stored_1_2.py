"""An evaluation that release 1.2 stored, with a decoder that a second run added."""

import json
import shutil
from pathlib import Path

import pytest

from libcomposimplex._cli import main

RESULTS, SUMMARY = Path("results.jsonl"), Path("summary.json")


@pytest.fixture(autouse=True)
def stored(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copytree(Path(__file__).with_name("stored-1.2"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def values() -> dict[tuple[str, str], float | None]:
    metrics = json.loads(SUMMARY.read_text())["metrics"]
    return {(key, name): each["value"] for key in metrics for name, each in metrics[key].items()}


def texts() -> dict[tuple[str, str, int], str]:
    lines = map(json.loads, RESULTS.read_text().splitlines())
    completions = (line for line in lines if line.get("type") == "completion")
    return {
        (each["decoder"], each["problem"], each["sample"]): each["text"] for each in completions
    }


def test_it_is_reported_whole() -> None:
    before, figures = RESULTS.read_bytes(), values()
    assert {decoder for _, decoder in figures} == {"greedy", "distinct", "added"}
    SUMMARY.unlink()
    assert main(["eval", "experiment.yaml", "--report-only"]) == 0
    assert RESULTS.read_bytes().startswith(before)
    assert values() == pytest.approx(figures)


@pytest.mark.usefixtures("model_with_start")
def test_it_resumes_within_the_added_decoder() -> None:
    whole, lines = texts(), RESULTS.read_text().splitlines(keepends=True)
    added = [json.loads(line).get("type") for line in lines].index("decoder")
    RESULTS.write_text("".join(lines[: added + 2]))
    assert len(texts()) < len(whole)
    assert main(["eval", "experiment.yaml"]) == 0
    assert texts() == whole
