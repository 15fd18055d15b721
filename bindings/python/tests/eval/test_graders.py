import random

import pytest

from libcomposimplex.eval.errors import EvalError
from libcomposimplex.eval.tasks.text import split_thinking

GPQA_HEADER = (
    "Pre-Revision Question,Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,"
    "Incorrect Answer 3,Explanation,Record ID\n"
)


def gpqa_file(count):
    row = 'old,"Which gas,\nof these, is noble?","neon\n",oxygen,chlorine,hydrogen,,rec{}\n'
    return GPQA_HEADER + "".join(map(row.format, range(count)))


@pytest.mark.parametrize(
    ("reference", "response", "correct"),
    [
        (r"\frac{1}{2}", r"So \boxed{0.5}.", True),
        (r"\frac{1}{2}", r"First \boxed{\frac{1}{2}}, no: \boxed{\frac{1}{3}}", False),
        (r"2\sqrt{2}", r"\boxed{7}, or rather \boxed{\sqrt{8}} and then \boxed{9", True),
        (r"\{1, 2\}", r"\boxed{\{2, 1\}}", True),
        ("12", "The answer is $12$.", True),
        ("12", "I cannot tell.", False),
        ("12", r"\boxed{}", False),
    ],
)
def test_math(load_task, reference, response, correct):
    task, (problem,) = load_task("MATH", [{"problem": "?", "answer": reference}])
    assert task.grade(problem, response).correct is correct


def test_equal_numbers_vote_together(load_task):
    task, _ = load_task("MATH", [{"problem": "?", "answer": 1}])
    assert task.same_answer(r"\frac{3}{4}", "0.75")
    assert not task.same_answer(r"\frac{3}{4}", "0.7")


def test_gpqa_shuffles_the_choices_by_seed(load_task):
    _, problems = load_task("GPQA", gpqa_file(40), "gpqa.csv")
    assert problems[7].id == "rec7"
    assert {problem.reference for problem in problems} == set("ABCD")
    for problem in problems:
        assert problem.prompt.startswith("Which gas,\nof these, is noble?\n\nA) ")
        assert f"\n{problem.reference}) neon\n" in problem.prompt
    assert load_task("GPQA", gpqa_file(40), "gpqa.csv")[1] == problems
    assert load_task("GPQA", gpqa_file(40), "gpqa.csv", run={"seed": 1})[1] != problems


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (r"Not A. \boxed{C}", "C"),
        (r"\boxed{\text{(B)}}", "B"),
        (r"\boxed{D) neon}", "D"),
        ("**Answer:** A", "A"),
        ("So the answer is option (C).", "C"),
        ("The answer is B because it is inert.", "B"),
        ("B", "B"),
        ("A noble gas is inert.", None),
        ("The answer is Argon", None),
        (r"\boxed{A or B}", None),
        (r"\boxed{A, B}", None),
    ],
)
def test_gpqa_finds_the_choice(load_task, response, answer):
    task, (problem,) = load_task("GPQA", gpqa_file(1), "gpqa.csv")
    verdict = task.grade(problem, response)
    assert (verdict.answer, verdict.correct) == (answer, answer == problem.reference)


def instructions(**named):
    ids = [name.replace("__", ":") for name in named]
    return [{"key": 5, "prompt": "Hi", "instruction_id_list": ids, "kwargs": [*named.values()]}]


def test_ifeval_needs_every_instruction_followed_strictly(load_task):
    rows = instructions(
        startend__quotation={"num_words": None},
        length_constraints__number_sentences={"relation": "less than", "num_sentences": 3},
    )
    task, (problem,) = load_task("IFEVAL", rows)
    assert task.grade(problem, '"Here is Mr. Smith. It pours."').correct
    assert task.grade(problem, '"One. Two. Three."').reason == "length_constraints:number_sentences"
    # The loose reading would drop the first line, and pass it.
    assert task.grade(problem, 'Sure:\n"It pours."').reason == "startend:quotation"


def test_ifeval_gives_the_same_verdict_every_time(load_task):
    unusable = {"letter": "#", "let_frequency": 1, "let_relation": "at least"}
    task, (problem,) = load_task("IFEVAL", instructions(keywords__letter_frequency=unusable))
    state = random.getstate()
    assert len({task.grade(problem, "abcdefghijklm").correct for _ in range(20)}) == 1
    assert random.getstate() == state


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (instructions(no__such={}), 'line 1: unknown instruction "no:such"'),
        (instructions(startend__quotation={"size": 1}), 'line 1: "kwargs" do not fit'),
    ],
)
def test_ifeval_names_a_bad_row(load_task, rows, message):
    with pytest.raises(EvalError, match=message):
        load_task("IFEVAL", rows)


@pytest.mark.parametrize(
    ("match", "answer", "response", "correct"),
    [
        (None, "New York", " new  york.\n", True),
        (None, "New York", "Let me see.\nAnswer: **New York**\nBye", True),
        (None, "New York", "Not New York", False),
        (None, [8, "eight"], r"\boxed{8}", True),
        (None, "5", ".5", False),
        ("contains", "iron", "It is Iron, a metal.", True),
        ("contains", "iron", "The environment", False),
        ("contains", 5, "It has 5.", True),
        ("contains", 5, "15, -5, 0.5, .5, 5.1 or 5,000", False),
        (None, 8.0, "8", True),
        (None, "8", "8.00.", True),
        (None, 1000, "1,000", True),
        (None, -3, "\N{MINUS SIGN}3", True),
        (None, 1e-7, "0.0000001", True),
        (None, "007", "7", False),
        (None, 10**20 + 1, "1e20", False),
        ("contains", 8.0, "It has 8 legs", True),
        ("contains", 2.5, "That is $2.50.", True),
        ("contains", 1000, "1,000,000 or 21,000", False),
        ("contains", -5, "12-5 or 5", False),
        (None, "10²", "102", False),
        (None, "102", "10²", False),
        (None, "10²", "10².", True),
        (None, "5!", "5", False),
        (None, "5", "5!", False),
        (None, "5!", "**5!**", True),
        (None, "n", "n!", False),
        (None, "Paris", '"Paris"!', True),
        (None, "Paris", "Answer: *Paris*", True),
        (None, "Paris", "**Answer: Paris.**", True),
        (None, "0.33", "0.33...", False),
        (None, "A*", "A", False),
        (None, "f'", "f", False),
        (None, '12"', "12", False),
        (None, "12", "１２", True),
        (None, "café", "CAFE\u0301", True),
        ("contains", 2, r"1/2, 2/3, 1 / 2, x/2, x^2, 2^n, 2², 2:30, 2-3, √2 or \frac{1}{2}", False),
        ("contains", 2, r"–2, -$2, ±2, x_{2}, 2\pi or 2\sqrt{3}", False),
        ("contains", 2, r"\(x = 2\)", True),
        ("contains", "B", "B♭, B♯ or B′", False),
        ("contains", "B♭", "It is in B♭.", True),
        ("contains", 2, "1+1=2!", True),
        ("contains", 5, "5! = 120", False),
        ("contains", 5, "**$5/day**", True),
        ("contains", "5!", "5", False),
        ("contains", "5!", "It is 5!", True),
        ("contains", "1/2", "It is 1/2.", True),
        ("contains", "1/2", "11/2 or 1/23", False),
        ("contains", "C", "C++, C#, Objective-C or C.S. Lewis", False),
        ("contains", "C++", "Use C++.", True),
        ("contains", "can", "I can't", False),
        ("contains", "Paris", "Paris's mayor", True),
        ("contains", "北京", "首都是北京。", True),
        ("contains", 8, "有8条腿", True),
        ("contains", "कम", "कमी", False),
        ("math", 0.25, r"\boxed{\frac14}", True),
    ],
)
def test_the_users_own_task(load_task, match, answer, response, correct):
    rows = [{"prompt": "?", "answer": answer}]
    task, (problem,) = load_task("CUSTOM", rows, evaluation={"match": match})
    assert task.grade(problem, response).correct is correct


def test_equal_values_vote_together(load_task):
    task, _ = load_task("CUSTOM", [{"prompt": "?", "answer": 1}])
    assert task.same_answer("2.50", "2.5")
    assert not task.same_answer("2.05", "2.5")


def test_thinking_is_not_the_response():
    assert split_thinking("<think>\nhm\n</think>\n\nyes") == ("hm", "yes")
    assert split_thinking("hm</think>yes") == ("hm", "yes")
    assert split_thinking("<think>hm, and") == ("hm, and", "")
    assert split_thinking("yes") == ("", "yes")
