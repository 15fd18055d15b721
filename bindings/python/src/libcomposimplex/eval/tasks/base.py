"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from ..chat import Prompt
from ..experiment import Experiment
from ..records import Row


@dataclass(frozen=True)
class Problem:
    id: str
    prompt: Prompt
    reference: Any
    """What the task's grader needs, as JSON values."""
    hard: bool = False


@dataclass(frozen=True)
class Verdict:
    correct: bool
    answer: str | None = None
    """What the completion votes for, if it gave an answer."""
    reason: str | None = None
    """Why it failed, where the grader can tell."""


@dataclass(frozen=True)
class Spelling:
    """A way for a right reply to begin."""

    text: str
    then: str | None = None
    """A pattern for what may follow. The reply may always end instead."""


BOX = "\\boxed"


def in_box(answer: str) -> Spelling:
    """The spelling of an answer in braces, for a reply that already starts with `BOX`."""
    return Spelling(f"{{{answer}}}", then="")


class Task(ABC):
    hub_file: ClassVar[str | None] = None
    id_fields: ClassVar[tuple[str, ...]] = ("id",)
    prompt_fields: ClassVar[tuple[str, ...]] = ("prompt",)
    runs_code: ClassVar[bool] = False
    has_hard_problems: ClassVar[bool] = False
    has_short_answers: ClassVar[bool] = False
    has_votes: bool = False
    lead_in: str = ""
    """What `tune` starts the reply with, so that the answer comes at once."""
    grader: str
    """A name for the grader and its settings. Stored grades under another name are made again."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment

    @abstractmethod
    def problem(self, id: str, row: Row) -> Problem:
        """Checks a row of the task's file, and writes its prompt."""

    @abstractmethod
    def grade(self, problem: Problem, response: str) -> Verdict: ...

    def grade_all(self, responses: Iterable[tuple[Problem, str]]) -> Iterator[Verdict]:
        """The verdicts, in order."""
        return (self.grade(problem, response) for problem, response in responses)

    def spellings(self, problem: Problem) -> list[Spelling]:
        """What `tune` counts as right after the lead-in, for a task with short answers."""
        return []

    def same_answer(self, first: str, second: str) -> bool:
        return first == second
