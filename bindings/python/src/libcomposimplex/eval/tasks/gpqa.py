"""GPQA Diamond: four choices, of which one is right."""

import hashlib
import re

from ..files import HUB_PREFIX
from ..records import Row
from .base import BOX, Problem, Spelling, Task, Verdict, in_box
from .text import stated_answer

LETTERS = "ABCD"
INSTRUCTION = "Reason step by step, and end with the letter of your choice in \\boxed{}."
CHOICE_FIELDS = ("Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")
_CHOICE = re.compile(
    r"""[\s*$(\[]* (?: (?i:option|choice) \s+ \(? )?
    ( A (?!\ +(?!because|since)[a-z])           # not the article, as in "A photon"
    | [B-D] ) (?![\w-])
    (?! \ * (?:,|/|or|and) \ * [A-D]\b )        # not several choices
    """,
    re.VERBOSE,
)


class Gpqa(Task):
    hub_file = f"{HUB_PREFIX}Idavidrein/gpqa/gpqa_diamond.csv"
    id_fields = ("Record ID", "id")
    prompt_fields = ("Question",)
    has_short_answers = True
    has_votes = True
    lead_in = BOX
    grader = "choice 1"

    def problem(self, id: str, row: Row) -> Problem:
        # The file has the right answer first. A hash shuffles alike in every version of Python.
        def rank(field: str) -> bytes:
            return hashlib.sha256(f"{self.experiment.run.seed}/{id}/{field}".encode()).digest()

        fields = sorted(CHOICE_FIELDS, key=rank)
        choices = "\n".join(
            f"{letter}) {row.text(field).strip()}"
            for letter, field in zip(LETTERS, fields, strict=True)
        )
        prompt = f"{row.text('Question').strip()}\n\n{choices}\n\n{INSTRUCTION}"
        return Problem(id, prompt, LETTERS[fields.index(CHOICE_FIELDS[0])])

    def spellings(self, problem: Problem) -> list[Spelling]:
        return [in_box(problem.reference)]

    def grade(self, problem: Problem, response: str) -> Verdict:
        choice = _CHOICE.match(stated_answer(response) or response)
        if not choice:
            return Verdict(False, reason="no answer")
        return Verdict(choice[1] == problem.reference, choice[1])
