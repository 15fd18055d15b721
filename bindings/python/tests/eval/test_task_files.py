import huggingface_hub
import pytest

from libcomposimplex.eval.errors import EvalError
from libcomposimplex.eval.experiment import Experiment
from libcomposimplex.eval.tasks import load_problems, make_task

FIRST = '{"prompt": "Café\u2028au lait?", "answer": "oui"}'
SECOND = '{"Prompt": "1, 2?", "Answer": 0}'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", f"{FIRST}\n{SECOND}"),
        ("t.jsonl", f"\ufeff{FIRST}\r\n\r\n  \r\n{SECOND}\r\n\r\n"),
        ("t.jsonl", f"\ufeff{FIRST}\n\ufeff{SECOND}\n"),
        ("t.json", f"[\n{FIRST},\n{SECOND}\n]"),
        ("t.csv", '\ufeffprompt,answer\r\nCafé\u2028au lait?,oui\r\n,\r\n"1, 2?",0\r\n'),
        ("t.csv", "Prompt;Answer\nCafé\u2028au lait?;oui\n1, 2?;0\n"),
        ("t.csv", 'answer, prompt\noui, Café\u2028au lait?\n0, "1, 2?"\n'),
        ("t.csv", "sep=|\nprompt|answer\nCafé\u2028au lait?|oui\n1, 2?|0\n"),
        ("t.csv", "Quiz, week 1;\n;\nprompt;answer;\nCafé\u2028au lait?;oui;;\n1, 2?;0\n"),
        ("t.csv", ',prompt,answer\r0,Café\u2028au lait?,oui\r1,"1, 2?",0\r'),
        ("t.csv", '"answer";"Question";\n"oui";"Café\u2028au lait?";\n"0";"1, 2?";\n'),
        ("t.csv", "Question;;\nprompt;answer;a, b\nCafé\u2028au lait?;oui;\n1, 2?;0;\n"),
        ("t.csv", "Question bank, week 1\nanswer|prompt\noui|Café\u2028au lait?\n0|1, 2?\n"),
        ("t.tsv", "prompt\tanswer\tnote\tnote\nCafé\u2028au lait?\toui\ta\tb\n1, 2?\t0\t\t\n"),
        ("t.jsonl", f'{FIRST[:-1]}, "id": NaN}}\n{SECOND}'),
    ],
)
def test_a_file_loads_as_people_save_it(load_task, name, content):
    _, problems = load_task("CUSTOM", content, name)
    assert [(each.id, each.prompt, each.reference) for each in problems] == [
        ("1", "Café\u2028au lait?", ["oui"]),
        ("2", "1, 2?", ["0"]),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", f'{FIRST}\r\n\r\n{{"prompt": "x",\r\n', "line 3, column 16: invalid JSON"),
        ("t.jsonl", f"{FIRST}\n7\n", "line 2: expected a JSON object"),
        ("t.jsonl", f'{FIRST}\n{{"prompt": "x"}}\n', 'line 2: "answer" is missing'),
        ("t.jsonl", '{"prompt": ["x"], "answer": 1}', 'line 1: "prompt" must be text'),
        ("t.jsonl", '{"prompt": "x", "answer": []}', 'line 1: "answer" is empty'),
        ("t.jsonl", '{"id": 1, "prompt": "x", "answer": 1}\n' * 2, 'line 2: the id "1" is used'),
        ("t.jsonl", b'\n{"prompt": "Caf\xe9"}', "line 2: not UTF-8"),
        ("t.jsonl", FIRST.encode("utf-16"), "line 1: not UTF-8"),
        ("t.csv", b"\xef\xbb\xbfprompt,answer\n\xe9,1", "line 2: not UTF-8"),
        ("t.csv", "\n", "holds no problems"),
        (
            "t.csv",
            "prompt,answer\nx,\"['8', 'eight']\"",
            'line 2: "answer" is a list, but not JSON',
        ),
        ("t.csv", 'prompt,answer\nx,"[8, “eight”]"', "straight double quotes"),
        ("t.csv", 'prompt,answer\nx,"[""\\sqrt2""]"', "each backslash doubled"),
        ("t.csv", "prompt,answer\n\"[{'role': 'user'}]\",1", '"prompt" is a list, but not JSON'),
        ("t.jsonl", f"// Week 1\n{FIRST}", "line 1, column 1: .* but found '// Week 1'"),
        ("t.jsonl", "\n\n", "holds no problems"),
        ("t.csv", 'prompt,answer\n"a\nb",1\nc,2,3\n', "line 4: invalid CSV: 3 cells"),
        ("t.csv", 'sep=,\nQuiz\nprompt,answer\n"a\nb",1\nc\n', "line 6: invalid CSV: 1 cells"),
        ("t.csv", "Why?,1\n", 'needs a header that names its columns, with "prompt"'),
        ("t.csv", "prompt,answer,Answer\nx,8,eight\n", 'line 2: "answer" is there 2 times'),
        ("t.jsonl", '{"prompt": "x", "prompt": "y", "answer": 1}', '"prompt" is there 2 times'),
        ("t.jsonl", '{"prompt": "x", "answer": NaN}', 'line 1: "answer" is NaN, which stands for'),
        ("t.jsonl", '{"prompt": "x", "answer": [1, NaN]}', "must be text or a number, but is NaN"),
        ("t.csv", "prompt,answer\nnan,1\n", 'line 2: "prompt" is nan, which stands for'),
        ("t.csv", "prompt,answer\nx,#DIV/0!\n", 'line 2: "answer" is #DIV/0!, which stands for'),
    ],
)
def test_a_broken_line_is_named(load_task, name, content, message):
    with pytest.raises(EvalError, match=message):
        load_task("CUSTOM", content, name)


@pytest.mark.parametrize(
    ("cell", "answers", "is_noted"),
    [
        ('"[""8"", ""eight""]"', ["8", "eight"], False),
        ('"[2.50, ""two fifty""]"', ["2.50", "two fifty"], False),
        (r'"[""1\/2"", ""\ud83d\ude00""]"', ["1/2", "😀"], False),
        ('"[""NaN""]"', ["NaN"], False),
        ("NA", ["NA"], False),
        ('"[0, 1]"', ["[0, 1]"], True),
        ("[x]", ["[x]"], True),
        ('"[f\'(x), 1]"', ["[f'(x), 1]"], True),
        ('"[[""a"", ""b""]]"', ['[["a", "b"]]'], True),
    ],
)
def test_a_cell_may_list_answers(load_task, capsys, cell, answers, is_noted):
    _, (problem,) = load_task("CUSTOM", f"prompt,answer\nx,{cell}\n", "t.csv")
    assert problem.reference == answers
    assert ("taken as the one text" in capsys.readouterr().err) == is_noted


@pytest.mark.parametrize(
    "cell", ["['b', 'a'] sorted is", "[{'role': 1}] has the type", "[{'a': 1}]"]
)
def test_a_prompt_that_only_starts_like_messages_is_text(load_task, cell):
    _, (problem,) = load_task("CUSTOM", f'prompt,answer\n"{cell}",1\n', "t.csv")
    assert problem.prompt == cell


def test_a_number_keeps_its_digits(load_task):
    task, (problem,) = load_task("CUSTOM", '{"id": 1.10, "prompt": "x", "answer": 2.50}')
    assert (problem.id, problem.reference) == ("1.10", ["2.50"])
    assert task.grade(problem, "2.50").correct


def test_a_cell_may_be_long(load_task):
    _, (problem,) = load_task("CUSTOM", f"prompt,answer\n{'x' * 140_000},1\n", "t.csv")
    assert len(problem.prompt) == 140_000


@pytest.mark.parametrize(
    ("data_file", "asked"),
    [
        (None, ("HuggingFaceH4/MATH-500", "test.jsonl", None)),
        ("hf://datasets/own/set@v2/a/b.jsonl", ("own/set", "a/b.jsonl", "v2")),
    ],
)
def test_a_task_loads_from_the_hub(monkeypatch, tmp_path, data_file, asked):
    def download(repository, name, repo_type, revision):
        assert (repository, name, revision, repo_type) == (*asked, "dataset")
        (tmp_path / "blob").write_text('{"problem": "1+1?", "answer": "2", "unique_id": "x/1"}')
        return str(tmp_path / "blob")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    (problem,) = load_problems(make_task(Experiment(model_name="m", data_file=data_file)))
    assert (problem.id, problem.reference) == ("x/1", "2")


def test_a_refused_download_says_what_to_do(monkeypatch):
    def refuse(*arguments, **options):
        raise RuntimeError("403")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(EvalError, match=r"(?s)gpqa_diamond.csv: 403.*data_file"):
        load_problems(make_task(Experiment(model_name="m", benchmark="GPQA")))
