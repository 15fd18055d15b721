import sys

import pytest
import torch

from libcomposimplex._cli import main

PROMPT = "My favourite thing about winter is the"


@pytest.fixture
def show(model, capsys):
    def command(*words):
        status = main(["show", "--model", model.name_or_path, "--prompt", PROMPT, *words])
        return status, capsys.readouterr()

    return command


def test_the_table_has_the_models_numbers_and_the_plot_is_drawn(show, model, tokenizer, tmp_path):
    status, printed = show("greedy", "top_k: 2", "--top", "3", "--plot", str(tmp_path / "a.png"))
    assert status == 0
    with torch.no_grad():
        p, ids = model(**tokenizer(PROMPT, return_tensors="pt")).logits[0, -1].softmax(0).topk(3)
    lines = printed.out.splitlines()
    assert lines[1].startswith(repr(tokenizer.decode(ids[0])))
    best = [float(cell) for cell in lines[1].split()[-3:]]
    assert best == pytest.approx([float(p[0]), 1, float(p[0] / p[:2].sum())], abs=1e-4)
    assert lines[3].split()[-2:] == ["-", "-"]
    assert lines[-1].split() == ["support_size", "49152", "49152", "2"]
    divergences = next(line for line in lines if line.startswith("kl_q_p")).split()[1:]
    expected = [0, -float(p[0].log()), -float(p[:2].sum().log())]
    assert list(map(float, divergences)) == pytest.approx(expected, abs=1e-3)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_other_tools_settings_and_samplers_with_state_get_columns(show):
    status, printed = show(
        "mirostat: {tau: 0.01}",
        "{top_k: 1, presence_penalty: 9, penalties_skip_prompt: [presence]}",
        *("--import", "transformers", "model"),
        *("--import", "vllm", '{"top_k": 5, "stream": true}'),
        *("--overrides", "{temperature: 1, top_k: 3}"),
    )
    assert status == 0
    assert "model's settings +" in printed.out
    sizes = printed.out.splitlines()[-1].split()
    assert sizes[2:4] == ["1", "1"] and sizes[5:] == ["3", "5", "3"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["best_of_j"], "best_of_k"),
        ([], "give a CONFIG or an --import"),
        (["greedy", "--overrides", "top_k: 3"], "needs an --import"),
        (["--import", "vllm", '{"top_p": 7}'], "top_p"),
        (["missing.yaml"], "missing.yaml"),
        (["greedy", "--plot", "picture.txt"], "--plot must end in"),
        (["greedy", "--top", "0"], "--top"),
        (["regularizers: [custom]"], "--regularizer"),
        (["greedy", "--regularizer", "mine:term"], "takes NAME=MODULE:FUNCTION"),
        (["greedy", "--regularizer", "a=absent:term"], "cannot import absent:term"),
        (["guidance: 1"], "give --second-model or --second-prompt"),
        (["greedy", "--second-prompt", "x"], "no config reads the second row"),
    ],
)
def test_a_mistake_is_named(show, words, message):
    status, printed = show(*words)
    assert status == 1
    assert message in printed.err


def columns(printed, count):
    """The probabilities in the last columns, for each listed token."""
    rows = printed.out.partition("\n\n")[0].splitlines()
    cells = [row.split()[-count:] for row in rows if row.startswith(("'", '"'))]
    return [[0 if cell == "-" else float(cell) for cell in row] for row in cells]


def test_a_regulariser_in_this_folder_gets_its_column(show, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "shown_terms.py").write_text(
        "import libcomposimplex as csx\n"
        "square = csx.regularizer(sum_over_tokens=True)(lambda at: at.q)\n"
    )
    mine = "{lambda: 4, regularizers: [{type: custom, name: mine}]}"
    named = "--regularizer", "mine=shown_terms:square"
    imported = "--import", "vllm", '{"top_k": 50}', "--overrides", mine
    status, printed = show("{lambda: 4, regularizers: [quadratic]}", mine, *named, *imported)
    assert status == 0
    built_in, own, _, over_an_import = zip(*columns(printed, 4))
    assert own == pytest.approx(built_in, abs=2e-4) and 0 in own and own[1] > 0
    assert over_an_import == pytest.approx(built_in, abs=2e-4)
    assert "no config has {type: custom, name: mine}" in show("greedy", *named)[1].err


def test_a_second_prompt_guides_and_gumbel_noise_leaves_q(show, model, tokenizer):
    other = "My favourite thing about summer is the"
    status, printed = show(
        "chooser: gumbel", "guidance: 1", "--second-prompt", other, "--top", "40"
    )
    assert status == 0
    with torch.no_grad():
        z, r = (model(**tokenizer(t, return_tensors="pt")).logits[0, -1] for t in (PROMPT, other))
    plain, steady, guided = zip(*columns(printed, 3))
    assert steady == plain
    assert max(guided) == pytest.approx(float((2 * z - r).softmax(0).max()), abs=1e-3)
