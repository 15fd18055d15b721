"""Regularisers that an experiment names as `module:function`."""

import json
import re
import sys
from pathlib import Path

import pytest

from libcomposimplex._cli import main
from libcomposimplex.eval.fingerprint import fingerprint

RESULTS = Path("out/results.jsonl")
SQUARE = """
import libcomposimplex as csx

SCALE = 1

@csx.regularizer(sum_over_tokens=True)
def square(at):
    return SCALE * at.q

def undeclared(at):
    return at.q

@csx.regularizer(sum_over_tokens=True, history="all")
def seen(at):
    return at.q + 50 * (at.ids == at.history[-1])

@csx.regularizer(sum_over_tokens=True)
def counting(at):
    return at.q - 50 * (at.ids == at.step + 1)

def broken(at):
    return 1 / 0
"""
MINE = {"lambda": 3, "regularizers": [{"type": "custom", "name": "mine"}]}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a module beside the experiment, as a new process would find it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    written = set()

    def module(source, name="terms"):
        (tmp_path / f"{name}.py").write_text(source)
        written.add(name)
        forget()

    def forget():
        sys.path_importer_cache.pop(str(tmp_path), None)
        for name in written:
            sys.modules.pop(name, None)

    module(SQUARE)
    yield module
    forget()


@pytest.fixture
def experiment(tiny_experiment, write):
    tiny_experiment["run"]["max_examples"] = 4
    decoders = {"built in": {"lambda": 3, "regularizers": ["quadratic"]}, "mine": dict(MINE)}
    return {
        **tiny_experiment,
        "custom_regularizers": {"mine": "terms:square"},
        "decoders": decoders,
    }


def completions(name):
    records = map(json.loads, RESULTS.read_text().splitlines())
    return [each for each in records if each.get("decoder") == name and "text" in each]


@pytest.mark.parametrize(
    ("function", "keys"),
    [
        ("square", {}),
        ("square", {"draws": "spread", "max_new_tokens": 1}),
        ("square", {"draws": "distinct"}),
        ("square", {"dialect": "vllm", "settings": {"top_k": 5}}),
        ("undeclared", {}),
    ],
)
def test_a_term_gets_what_the_built_in_one_gets(evaluate, experiment, function, keys):
    experiment["custom_regularizers"]["mine"] = f"terms:{function}"
    experiment["sampler"] |= keys
    assert evaluate(experiment)[0] == 0
    pairs = list(zip(completions("mine"), completions("built in"), strict=True))
    assert len({mine["text"] for mine, _ in pairs}) > 2
    for mine, built_in in pairs:
        assert mine["text"] == built_in["text"]
        assert mine["against_model"] == pytest.approx(built_in["against_model"], abs=0.01)
    assert evaluate(experiment, "--report-only")[0] == evaluate(experiment)[0] == 0


def test_the_step_counts_from_the_prompts_end_however_it_draws(evaluate, experiment):
    experiment["custom_regularizers"]["mine"] = "terms:counting"
    experiment["decoders"] = {
        "a": MINE | {"sweep": {"draws": ["independent", "spread", "distinct"]}}
    }
    assert evaluate(experiment)[0] == 0
    for name in ("a", "a spread", "a distinct"):
        assert {each["text"] for each in completions(name)} == {"12"}


def test_a_term_can_be_swept_down_to_nothing(evaluate, experiment):
    terms = ["quadratic", *MINE["regularizers"]]
    experiment["decoders"] = {"a": {**MINE, "regularizers": terms, "sweep": {"alpha": [0, 0.5]}}}
    assert evaluate(experiment)[0] == evaluate(experiment, "--report-only")[0] == 0
    without, half = ([each["text"] for each in completions(f"a alpha={a}")] for a in (0, 0.5))
    assert without == half != []


def test_tune_follows_a_term_and_its_history(evaluate, experiment):
    experiment["custom_regularizers"]["seen"] = "terms:seen"
    experiment["decoders"]["seen"] = {"regularizers": [{"type": "custom", "name": "seen"}]}
    experiment["run"]["max_examples"] = 40
    experiment["sampler"] = {"max_new_tokens": 1, "logit_bias": {1: 9, 2: 9}}
    assert evaluate(experiment, name="tune")[0] == 0
    summary = json.loads(Path("out/tune/summary.json").read_text())
    rates = {name: summary["decoders"][at]["pass_at_1"] for name, at in summary["own"].items()}
    # Each answer repeats its prompt's last token, which that term rules out.
    assert rates["seen"] == 0 and rates["mine"] > 0.1
    assert rates["mine"] == pytest.approx(rates["built in"], abs=1e-4)


def test_a_changed_function_is_refused_and_a_neighbour_is_not(evaluate, experiment, write):
    assert evaluate(experiment)[0] == 0
    before = RESULTS.read_bytes()
    write(SQUARE + "\ndef cube(at):\n    return at.q**2\n")
    assert evaluate(experiment)[0] == 0 and RESULTS.read_bytes() == before
    write(SQUARE.replace("SCALE = 1", "SCALE = 9"))
    status, printed = evaluate(experiment)
    assert status == 1 and "decoders.mine.custom_regularizers.mine.source_sha256: was" in printed

    experiment["decoders"] = {"again": MINE}
    assert evaluate(experiment)[0] == 0
    experiment["decoders"]["mine"] = MINE
    status, printed = evaluate(experiment, "--report-only")
    assert status == 0 and "Differences from again" in printed


def test_a_report_imports_nothing(evaluate, experiment, write):
    _, first = evaluate(experiment)
    write("raise RuntimeError('imported')")
    assert evaluate(experiment, "--report-only") == (0, first)
    printed = evaluate(experiment)[1]
    assert "RuntimeError: imported" in printed and "terms.py, line 1" in printed
    Path("terms.py").unlink()
    assert evaluate(experiment, "--report-only") == (0, first)
    printed = evaluate(experiment)[1]
    assert "No module named 'terms' in" in printed and "--report-only" in printed


def test_a_function_that_raises_shows_its_line_and_can_be_mended(evaluate, experiment):
    status, printed = evaluate({**experiment, "custom_regularizers": {"mine": "terms:broken"}})
    assert status == 1 and "return 1 / 0" in printed and "ZeroDivisionError" in printed
    assert evaluate(experiment)[0] == 0 and len(completions("mine")) == 16


def test_the_module_is_found_from_the_experiments_folder(evaluate, experiment, monkeypatch):
    Path("elsewhere").mkdir()
    Path("experiment.json").write_text(json.dumps(experiment))
    monkeypatch.chdir("elsewhere")
    assert main(["eval", "../experiment.json"]) == 0 and len(completions("mine")) == 16


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"mine": "terms.square"}, "not of the form module:function"),
        ({"mine": "terms.py:square"}, "not of the form module:function"),
        ({"mine": "terms:sqare"}, "has no attribute 'sqare'"),
        ({"mine": "terms:SCALE"}, "is not a function"),
        ({"mine": "random:square"}, "which is in use: rename it"),
        ({"mine": "terms:square", "more": "terms:square"}, "custom_regularizers.more: no decoder"),
        ({}, 'decoders.mine: .*"mine".*custom_regularizers'),
    ],
)
def test_a_mistake_is_named(evaluate, experiment, named, message):
    Path("random.py").write_text(SQUARE)
    status, printed = evaluate({**experiment, "custom_regularizers": named})
    assert status == 1 and re.search(message, printed, re.DOTALL)


SOURCE = """
from math import log
import json
try:
    from . import helpers
except ImportError:
    import helpers
TABLE = {}
TABLE[1] = 2
def inner(x):
    from lazy import weight
    return log(x) * weight
def term(at):
    return inner(at.q) + TABLE[1] + helpers.shift + json.loads("1")
"""


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("def term(at):", 'def term( at ):  # A comment.\n    """And a docstring."""', False),
        ("from math import log", '"""Mine."""\nimport os\nfrom math import exp, log\nK = 3', False),
        ("def inner", "if __name__ == '__main__':\n    print(1)\ndef inner", False),
        ("import log", "import log2 as log", True),
        ("log(x)", "log(2 * x)", True),
        ("TABLE[1] = 2", "TABLE[1] = 3", True),
        ("shift = 1", "shift = 2", True),
        ("weight = 1", "weight = 2", True),
    ],
)
def test_the_fingerprint_follows_what_the_function_reaches(write, tmp_path, old, new, changes):
    def digest(edit):
        for name, source in {"terms": SOURCE, "helpers": "shift = 1", "lazy": "weight = 1"}.items():
            write(edit(source), name)
        return fingerprint("terms:term", tmp_path)

    sys.path.insert(0, str(tmp_path))
    before = digest(str)
    (tmp_path / "json").mkdir()  # A folder of results must not pass for the user's package.
    assert (before != digest(lambda source: source.replace(old, new))) == changes
