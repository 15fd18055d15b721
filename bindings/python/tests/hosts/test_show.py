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
    ],
)
def test_a_mistake_is_named(show, words, message):
    status, printed = show(*words)
    assert status == 1
    assert message in printed.err
