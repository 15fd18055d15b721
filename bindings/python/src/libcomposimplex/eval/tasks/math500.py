"""MATH-500, graded by math-verify."""

import functools
from importlib.metadata import version
from typing import Any

from ..experiment import Experiment
from ..files import HUB_PREFIX
from ..records import Row
from .base import BOX, Problem, Spelling, Task, Verdict, in_box
from .text import last_boxed

INSTRUCTION = "Solve the problem step by step, and write the final answer in \\boxed{}."


@functools.lru_cache(maxsize=4096)
def _parse(latex: str) -> Any:
    import math_verify

    return math_verify.parse(f"\\boxed{{{latex}}}")


def equivalent(reference: str, answer: str) -> bool:
    import math_verify

    return reference == answer or bool(math_verify.verify(_parse(reference), _parse(answer)))


def grade_math(references: list[str], response: str) -> Verdict:
    """Grades the last box, or without one, the expression that math-verify takes for the answer."""
    import math_verify

    answer = last_boxed(response)
    if answer is None:
        answer = next((each for each in math_verify.parse(response) if isinstance(each, str)), None)
    if not answer:
        return Verdict(False, reason="no answer")
    return Verdict(any(equivalent(reference, answer) for reference in references), answer)


def math_grader() -> str:
    import math_verify  # noqa: F401  # If it cannot load, that must show before any generating.

    return f"math-verify {version('math-verify')}"


class Math500(Task):
    hub_file = f"{HUB_PREFIX}HuggingFaceH4/MATH-500/test.jsonl"
    id_fields = ("unique_id", "id")
    prompt_fields = ("problem", "prompt")
    has_short_answers = True
    has_votes = True
    lead_in = BOX

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self.grader = math_grader()

    def problem(self, id: str, row: Row) -> Problem:
        return Problem(id, f"{row.text(*self.prompt_fields)}\n\n{INSTRUCTION}", row.text("answer"))

    def spellings(self, problem: Problem) -> list[Spelling]:
        return [in_box(problem.reference)]

    def grade(self, problem: Problem, response: str) -> Verdict:
        return grade_math([problem.reference], response)

    def same_answer(self, first: str, second: str) -> bool:
        return equivalent(first, second)
