"""The results file: JSON Lines that only ever grow, so that a killed run can go on."""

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
REPORT_AS_STORED = "`composimplex eval --report-only` reports the stored run without its task file."

Key = tuple[str, str, int]
"""A decoder's name, a problem's id and the index of a completion."""
Finish = Literal["end", "stop", "length"]


class _OfSample(BaseModel):
    type: str
    decoder: str
    problem: str
    sample: int

    @property
    def key(self) -> Key:
        return self.decoder, self.problem, self.sample


class Rank(BaseModel):
    """What the search for distinct samples found out about one, from which a vote weighs it."""

    log_prob: float
    """The log-probability of the whole completion under q."""
    next_score: float | None = None
    """The perturbed log-probability of the next sequence to be drawn, if the decoder allows one."""
    votes: bool = True
    """False for a repeat that fills up a group, and for the last sample of the largest group."""


class Completion(_OfSample):
    type: Literal["completion"] = "completion"
    seed: int
    text: str
    tokens: int
    finish: Finish
    latency_seconds: float
    """The time from the start of its batch to its last token."""
    engine_seconds: float
    """Its share of the batch's time."""
    distribution: dict[str, float]
    """The library's metrics, averaged over the steps. They use the decoder's own reference p."""
    against_model: dict[str, float] | None = None
    """The metrics against the model's own distribution. Releases 1.0 and 1.1 did not store them."""
    rank: Rank | None = None
    """Only distinct samples have one. Release 1.1 did not store it."""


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


class AddedDecoder(BaseModel):
    """A decoder that joined after the first line was written, or changed before it had generated."""

    type: Literal["decoder"] = "decoder"
    decoder: str
    settings: dict[str, Any]
    versions: dict[str, str]


Record = Completion | Grade | Diversity | AddedDecoder
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


@dataclass
class Results:
    settings: dict[str, Any]
    """All that decides what is generated."""
    completions: dict[Key, Completion] = field(default_factory=dict)
    grades: dict[Key, Grade] = field(default_factory=dict)
    diversities: dict[tuple[str, str], Diversity] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)
    """The decoders that have a completion."""

    def add(self, record: Record) -> None:
        """A later grade or diversity replaces an earlier one. A completion is never replaced."""
        if isinstance(record, Diversity):
            self.diversities[record.decoder, record.problem] = record
        elif isinstance(record, Grade):
            self.grades[record.key] = record
        elif isinstance(record, AddedDecoder):
            if record.decoder in self.started:
                raise ValueError(f'new settings for "{record.decoder}", which has completions')
            self.settings["decoders"][record.decoder] = resolve_again(record.settings)
        elif self.completions.setdefault(record.key, record) is not record:
            raise ValueError(f"a second completion for {record.key}")
        else:
            self.started.add(record.decoder)

    def binding_settings(self) -> dict[str, Any]:
        """The settings that a later run must keep. A decoder with no completion may change."""
        decoders = self.settings["decoders"].items()
        return {**self.settings, "decoders": {n: each for n, each in decoders if n in self.started}}


def read_results(path: Path) -> tuple[Results | None, int]:
    """What the file holds, if it has a completion, and the length of its whole lines.

    A last line without its line end is what a kill leaves, and is ignored.
    """
    if not path.exists():
        return None, 0
    results, length = None, 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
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
    # A run that failed to start, say on a mistyped model, leaves nothing to mix with.
    return (results, length) if results and results.completions else (None, 0)


def _settings(header: Any) -> dict[str, Any]:
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("not a results file of `composimplex eval`")
    if header.get("version") != VERSION:
        raise ValueError(
            f"format version {header.get('version')}, but this release reads version {VERSION}; "
            "upgrade libcomposimplex"
        )
    settings = dict(header.get("settings", {}))
    decoders = {name: resolve_again(each) for name, each in settings.get("decoders", {}).items()}
    if size := settings.pop("group_size", None):  # Release 1.1 stored it once, for all decoders.
        for each in decoders.values():
            if "draws" in each:
                each["group_size"] = size
    return {**settings, "decoders": decoders}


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


def _refuse_changes(path: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Raises if the settings differ. A decoder that is only added or left out is no change."""
    shared = [name for name in stored["decoders"] if name in wanted["decoders"]]
    was, now = (
        {**each, "decoders": {name: each["decoders"][name] for name in shared}}
        for each in (stored, wanted)
    )
    if differences := list(_differences(was, now)):
        advice = "Choose another run.output_dir, or delete that file."
        if all(line.startswith("  decoders.") for line in differences):
            advice = "Give a decoder that has changed a new name, or choose another run.output_dir."
        elif all(line.startswith("  problems_sha256") for line in differences):
            advice = (
                "The task file has changed, or the release that began this run misread it. So the "
                f"run cannot grow: choose another run.output_dir.\n{REPORT_AS_STORED}"
            )
        heading = f"{path} holds the results of a different experiment:"
        raise EvalError("\n".join([heading, *differences, advice]))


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
        results, length = read_results(path)
        if results:
            _refuse_changes(path, results.binding_settings(), settings)
        with path.open("ab") as opened:
            opened.truncate(length)
            if results is None:
                header = {"format": FORMAT, "version": VERSION}
                _write_line(opened, {**header, "settings": settings, "versions": versions})
            file = ResultsFile(opened, results or Results(settings))
            for name, each in settings["decoders"].items():
                if file.results.settings["decoders"].get(name) != each:
                    file.append(AddedDecoder(decoder=name, settings=each, versions=versions))
            yield file
    finally:
        lock.release()
