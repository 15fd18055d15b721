"""What a report compares, and how it shows users' names."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from libcomposimplex import Decoder, run
from libcomposimplex._against_model import COMPARED, against_model


@pytest.mark.parametrize("config", ["{}", "greedy", "temperature: 1.7", "regularizers: [js]"])
def test_on_the_whole_vocabulary_the_figures_are_the_librarys(recorded, config):
    # Half precision makes ties, and the last row has masked tokens.
    logits = torch.from_numpy(recorded).bfloat16().float()
    logits[-1, ::2] = -torch.inf
    log_q = torch.empty_like(logits)
    metrics = run(Decoder(config), logits, out=log_q, metrics=True).metrics
    expected = np.column_stack([metrics[name] for name in COMPARED])
    assert against_model(logits, log_q).numpy() == pytest.approx(expected, rel=2e-4, abs=1e-4)


@pytest.mark.parametrize("draws", ["independent", "distinct"])
def test_one_distribution_gets_one_set_of_figures(evaluate, tiny_experiment, draws):
    tiny_experiment["run"]["max_examples"] = 2
    tiny_experiment["sampler"]["draws"] = draws
    tiny_experiment["evaluation"]["metrics"] = list(COMPARED)
    decoders = {
        "greedy": "greedy",
        "top": {"top_k": 1},
        "base": {"temperature": 0, "base_distribution": {"temperature": 3}},
        "mode": {"chooser": "argmax", "draws": "independent"},
    }
    assert evaluate({**tiny_experiment, "decoders": decoders})[0] == 0
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["reference"] == "model" and summary["faults"] == []
    assert summary["metrics"]["kl_q_p"]["top"]["value"] > 0.1
    for estimates in summary["metrics"].values():
        differences = [estimates[name]["difference"] for name in ("top", "base", "mode")]
        assert differences == pytest.approx([0, 0, 0], abs=1e-4)


NAMES = ["$1/M #2 $3", "_private", "<b>a</b> &lt;", "two\nlines", r"a|b\|*c* [d](e) `f` \$", "温度"]


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize(("command", "folder"), [("eval", "out"), ("tune", "out/tune")])
def test_names_stay_text(evaluate, tiny_experiment, monkeypatch, command, folder):
    figures, savefig = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *own: figures.append(own[0]) or savefig(*own))
    tiny_experiment["run"]["max_examples"] = 2
    decoders = {name: {"top_k": k} for k, name in enumerate(NAMES)}
    status, printed = evaluate({**tiny_experiment, "decoders": decoders}, name=command)
    assert status == 0 and NAMES[2] in printed

    tokens = MarkdownIt().enable("table").parse(Path(folder, "report.md").read_text())
    cells = [token.children for token in tokens if token.children]
    texts = {cell[0].content for cell in cells if [each.type for each in cell] == ["text"]}
    assert {name.replace("\n", r"\n") for name in NAMES} <= texts
    assert figures
    for figure in figures:
        labels = {text.get_text().strip() for text in figure.legends[0].get_texts()}
        assert {r"\$1/M #2 \$3", "_private"} <= labels


@pytest.mark.parametrize(
    ("package", "evaluation"),
    [("sentence_transformers", {}), ("math_verify", {"match": "math", "metrics": ["pass_at_k"]})],
)
def test_a_missing_package_fails_before_generating(
    evaluate, tiny_experiment, monkeypatch, package, evaluation
):
    monkeypatch.setitem(sys.modules, package, None)
    status, printed = evaluate({**tiny_experiment, "evaluation": evaluation})
    assert status == 1 and package in printed and "Install the `eval` extra" in printed
    assert not any('"text"' in path.read_text() for path in Path("out").glob("*.jsonl"))
