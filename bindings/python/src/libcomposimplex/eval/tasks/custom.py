"""The user's own prompts and answers."""

import re
import unicodedata

from ..experiment import Experiment
from ..files import Row
from .base import Problem, Task, Verdict
from .math500 import equivalent, grade_math, math_grader
from .text import stated_answer


def _plain(text: str) -> str:
    """Without letter case, extra spaces, enclosing quotes or emphasis, or a closing full stop."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    marks = " \"'`*“”‘’"
    joined = " ".join(words)
    return joined.lstrip(marks).rstrip(marks + ".!") or joined


def _contains(response: str, reference: str) -> bool:
    # Whole words and whole numbers only: 5 is not in 15, -5, 0.5 or 5,000.
    before = r"(?<![\w.-])(?<!\d,)" if reference[0].isdigit() else r"(?<!\w)"
    after = r"(?!\w|[.,]\d)" if reference[-1].isdigit() else r"(?!\w)"
    return re.search(before + re.escape(reference) + after, response) is not None


class Custom(Task):
    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._match = experiment.evaluation.match or "exact"
        self.has_votes = self._match != "contains"
        self.grader = math_grader() if self._match == "math" else f"{self._match} 1"

    def problem(self, id: str, row: Row) -> Problem:
        given = row.require("answer")
        accepted = given if isinstance(given, list) else [given]
        answers = [row.as_text("answer", each).strip() for each in accepted]
        if not answers or not all(answers):
            raise row.error('"answer" is empty')
        return Problem(id, row.text("prompt", "question"), answers)

    def grade(self, problem: Problem, response: str) -> Verdict:
        if self._match == "math":
            return grade_math(problem.reference, response)
        references = [_plain(reference) for reference in problem.reference]
        if self._match == "contains":
            return Verdict(any(_contains(_plain(response), each) for each in references))
        answer = _plain(stated_answer(response) or response)
        return Verdict(answer in references, answer or None)

    def same_answer(self, first: str, second: str) -> bool:
        return equivalent(first, second) if self._match == "math" else first == second
