"""The user's own prompts and answers."""

import re

from ..experiment import Experiment
from ..records import Row
from .base import Problem, Spelling, Task, Verdict
from .matching import NUMBER_JOINERS, WORD_ENDINGS, WORD_JOINERS, contains, plain, value
from .math500 import equivalent, grade_math, math_grader
from .text import stated_answer


class Custom(Task):
    prompt_fields = ("prompt", "question", "messages")
    has_short_answers = True

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._match = experiment.evaluation.match or "exact"
        self.has_votes = self._match != "contains"
        self.grader = math_grader() if self._match == "math" else f"{self._match} 3"

    def problem(self, id: str, row: Row) -> Problem:
        answers = [each.strip() for each in row.texts("answer")]
        if not answers or not all(answers):
            raise row.error('"answer" is empty')
        return Problem(id, row.prompt(self.prompt_fields), answers)

    def spellings(self, problem: Problem) -> list[Spelling]:
        # pandas saves 8 as 8.0 if its column has a gap, so both spellings count.
        whole = (re.sub(r"^(-?[0-9]+)\.0+$", r"\1", answer) for answer in problem.reference)
        answers = dict.fromkeys([*problem.reference, *whole])
        return [
            Spelling(space + each.text, each.then)
            for answer in answers
            for each in self._endings(answer)
            for space in ("", " ")
        ]

    def _endings(self, answer: str) -> list[Spelling]:
        if self._match != "contains":
            return [Spelling(answer + end) for end in ("", ".", " ")]
        # A full stop or a comma may end the answer or go on with it, as in 8.5, so the character
        # after that mark decides.
        if answer[-1].isdigit():
            joiners, then = NUMBER_JOINERS, r"\D"
        else:
            joiners, then = WORD_JOINERS + WORD_ENDINGS + "'’", r"\W"
        ended = Spelling(answer, then=rf"[^\w{re.escape(joiners)}]")
        return [ended, *(Spelling(answer + mark, then) for mark in ".," if mark in joiners)]

    def grade(self, problem: Problem, response: str) -> Verdict:
        if self._match == "math":
            return grade_math(problem.reference, response)
        if self._match == "contains":
            return Verdict(any(contains(response, each) for each in problem.reference))
        answer = plain(stated_answer(response) or response)
        references = (value(plain(each)) for each in problem.reference)
        return Verdict(value(answer) in references, answer or None)

    def same_answer(self, first: str, second: str) -> bool:
        if self._match == "math":
            return equivalent(first, second)
        return value(first) == value(second)
