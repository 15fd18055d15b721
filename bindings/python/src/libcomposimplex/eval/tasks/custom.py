"""The user's own prompts and answers."""

import re
import unicodedata
from decimal import Decimal

from ..experiment import Experiment
from ..records import Row
from .base import Problem, Spelling, Task, Verdict
from .math500 import equivalent, grade_math, math_grader
from .text import stated_answer

# With a leading zero, as in 007, it is a code rather than a number.
_NUMBER = r"-?(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,3})?"
# Whole numbers only: 5 is not in 15, -5, 0.5 or 5,000.
_BEFORE_NUMBER, _AFTER_NUMBER = r"(?<![\w.-])(?<!\d,)", r"(?!\w|[.,]\d)"


def _plain(text: str) -> str:
    """Without letter case, extra spaces, enclosing quotes or emphasis, or a closing full stop."""
    words = unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-").split()
    marks = " \"'`*“”‘’"
    joined = " ".join(words)
    return joined.lstrip(marks).rstrip(marks + ".!") or joined


def _value(plain: str) -> Decimal | str:
    """Equal for 8 and 8.0, and for 1000 and 1,000."""
    return Decimal(plain.replace(",", "")) if re.fullmatch(_NUMBER, plain) else plain


def _contains(response: str, reference: str) -> bool:
    if isinstance(value := _value(reference), Decimal):
        return value in map(_value, re.findall(_BEFORE_NUMBER + _NUMBER + _AFTER_NUMBER, response))
    before = _BEFORE_NUMBER if reference[0].isdigit() else r"(?<!\w)"
    after = _AFTER_NUMBER if reference[-1].isdigit() else r"(?!\w)"
    return re.search(before + re.escape(reference) + after, response) is not None


class Custom(Task):
    prompt_fields = ("prompt", "question")
    has_short_answers = True

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._match = experiment.evaluation.match or "exact"
        self.has_votes = self._match != "contains"
        self.grader = math_grader() if self._match == "math" else f"{self._match} 2"

    def problem(self, id: str, row: Row) -> Problem:
        answers = [each.strip() for each in row.texts("answer")]
        if not answers or not all(answers):
            raise row.error('"answer" is empty')
        return Problem(id, row.text(*self.prompt_fields), answers)

    def spellings(self, problem: Problem) -> list[Spelling]:
        # A table of numbers with one gap in it is saved with 8.0 for 8.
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
            return [Spelling(answer), Spelling(answer + ".")]
        if not answer[-1].isdigit():
            return [Spelling(answer, then=r"\W")]
        return [Spelling(answer, then=r"[^\w.,]"), *(Spelling(answer + m, r"\D") for m in ".,")]

    def grade(self, problem: Problem, response: str) -> Verdict:
        if self._match == "math":
            return grade_math(problem.reference, response)
        references = [_plain(reference) for reference in problem.reference]
        if self._match == "contains":
            return Verdict(any(_contains(_plain(response), each) for each in references))
        answer = _plain(stated_answer(response) or response)
        return Verdict(_value(answer) in map(_value, references), answer or None)

    def same_answer(self, first: str, second: str) -> bool:
        if self._match == "math":
            return equivalent(first, second)
        return _value(first) == _value(second)
