"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from ..experiment import Experiment
from ..files import Row


@dataclass(frozen=True)
class Problem:
    id: str
    prompt: str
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


class Task(ABC):
    hub_file: ClassVar[str | None] = None
    id_fields: ClassVar[tuple[str, ...]] = ("id",)
    runs_code: ClassVar[bool] = False
    has_hard_problems: ClassVar[bool] = False
    has_votes: bool = False
    grader: str
    """Names all that a verdict depends on. Stored verdicts of another grader are made again."""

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

    def same_answer(self, first: str, second: str) -> bool:
        return first == second
