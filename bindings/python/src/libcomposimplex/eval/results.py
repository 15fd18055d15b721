"""The results file: JSON Lines that only ever grow, so that a killed run can go on."""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import filelock
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from .decoders import resolve_again
from .errors import EvalError
from .experiment import explain

FORMAT = "composimplex-eval"
# Raise it when an older reader would misread the file, and keep reading the older versions.
VERSION = 1
_OPENING = json.dumps({"format": FORMAT}).encode()[:-1]

Key = tuple[str, str, int]
"""A decoder's name, a problem's id and the index of a completion."""


class _OfSample(BaseModel):
    type: str
    decoder: str
    problem: str
    sample: int

    @property
    def key(self) -> Key:
        return self.decoder, self.problem, self.sample


class Rank(BaseModel):
    """What the search for distinct samples knew of one, and a vote needs to weigh it."""

    log_prob: float
    """Of the whole completion, under q."""
    next_score: float | None = None
    """The perturbed log-probability of the next sequence to be drawn, if the decoder allows one."""
    votes: bool = True
    """Not if it repeats a sample for lack of others, or is the last of the widest search."""


class Completion(_OfSample):
    type: Literal["completion"] = "completion"
    seed: int
    text: str
    tokens: int
    finish: Literal["end", "stop", "length"]
    latency_seconds: float
    """From the start of its batch to its last token."""
    engine_seconds: float
    """Its share of the batch's time."""
    distribution: dict[str, float]
    """The library's metrics, averaged over the steps. Each decoder's have its own reference."""
    against_model: dict[str, float] | None = None
    """The same against the model's own distribution. Releases 1.0 and 1.1 did not store it."""
    rank: Rank | None = None
    """For distinct draws. Release 1.1 did not store it."""


class Grade(_OfSample):
    type: Literal["grade"] = "grade"
    grader: str
    correct: bool
    answer: str | None = None
    reason: str | None = None


class Diversity(BaseModel):
    """The semantic diversity of a problem's first `samples` completions."""

    type: Literal["diversity"] = "diversity"
    decoder: str
    problem: str
    samples: int
    model: str
    value: float


Record = Completion | Grade | Diversity
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


@dataclass
class Results:
    settings: dict[str, Any]
    """All that decides what is generated."""
    completions: dict[Key, Completion] = field(default_factory=dict)
    grades: dict[Key, Grade] = field(default_factory=dict)
    diversities: dict[tuple[str, str], Diversity] = field(default_factory=dict)

    def add(self, record: Record) -> None:
        """A later grade or diversity replaces an earlier one. A completion is never replaced."""
        if isinstance(record, Diversity):
            self.diversities[record.decoder, record.problem] = record
        elif isinstance(record, Grade):
            self.grades[record.key] = record
        elif self.completions.setdefault(record.key, record) is not record:
            raise ValueError(f"a second completion for {record.key}")


def read_results(path: Path, lines: int | None = None) -> tuple[Results | None, int]:
    """What the file holds, if anything, and the length of its whole lines.

    A last line without its line end is what a kill leaves, and is ignored.
    """
    results, length = None, 0
    with path.open("rb") as file:
        for number, line in enumerate(itertools.islice(file, lines), 1):
            torn = not line.endswith(b"\n")
            if torn and (results or _OPENING.startswith(line[: len(_OPENING)])):
                break
            length += len(line)
            try:
                if results is None:
                    results = Results(_settings(json.loads(line)))
                elif line.strip():
                    results.add(_RECORD.validate_python(json.loads(line)))
            except ValidationError as error:
                raise EvalError(f"{path}, line {number}: {explain(error)}") from error
            except ValueError as error:
                raise EvalError(f"{path}, line {number}: {error}") from error
    return results, length


def stored_settings(path: Path) -> dict[str, Any]:
    """Those of the file's completions. Empty if there are none."""
    results = read_results(path, lines=2)[0] if path.exists() else None
    return results.settings if results and results.completions else {}


def _settings(header: Any) -> dict[str, Any]:
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("not a results file of `composimplex eval`")
    if header.get("version") != VERSION:
        raise ValueError(
            f"format version {header.get('version')}, but this release reads version {VERSION}; "
            "upgrade libcomposimplex"
        )
    settings = dict(header.get("settings", {}))
    decoders = settings.get("decoders", {})
    return {**settings, "decoders": {name: resolve_again(each) for name, each in decoders.items()}}


class ResultsFile:
    """A file that is open for more records, and what it holds so far."""

    def __init__(self, file: BinaryIO, results: Results) -> None:
        self._file = file
        self.results = results

    def append(self, record: Record) -> None:
        self.results.add(record)
        _write_line(self._file, record.model_dump(exclude_none=True))


def _write_line(file: BinaryIO, fields: dict[str, Any]) -> None:
    file.write(json.dumps(fields).encode() + b"\n")
    file.flush()
    os.fsync(file.fileno())


def _differences(stored: Any, wanted: Any, key: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for name in {**stored, **wanted}:
            yield from _differences(stored.get(name), wanted.get(name), f"{key}.{name}".lstrip("."))
    elif stored != wanted:
        yield f"  {key}: was {json.dumps(stored):.100}, is now {json.dumps(wanted):.100}"


@contextmanager
def open_results(
    path: Path, settings: dict[str, Any], versions: dict[str, str]
) -> Iterator[ResultsFile]:
    """Starts the file or goes on with it, and keeps other runs out meanwhile."""
    lock = filelock.FileLock(path.with_suffix(".lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise EvalError(f"another run is writing to {path}") from error
    try:
        results, length = read_results(path) if path.exists() else (None, 0)
        if results is not None and not results.completions:
            # A run that failed to start, say on a mistyped model, leaves nothing to mix with.
            results, length = None, 0
        if results and (differences := list(_differences(results.settings, settings))):
            raise EvalError(
                f"{path} holds the results of a different experiment:\n"
                + "\n".join(differences)
                + "\nChoose another run.output_dir, or delete that file."
            )
        with path.open("ab") as file:
            file.truncate(length)
            if results is None:
                header = {"format": FORMAT, "version": VERSION}
                _write_line(file, {**header, "settings": settings, "versions": versions})
            yield ResultsFile(file, results or Results(settings))
    finally:
        lock.release()
