"""Finds the problems of a stored evaluation, whose task file an earlier release may have misread."""

import copy
import csv
import hashlib
import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from .errors import EvalError, notify
from .files import read_text
from .records import Row, is_table, json_records
from .tasks import load_problems, make_problems, task_file
from .tasks.base import Problem, Task


def digest(problems: list[Problem]) -> str:
    total = hashlib.sha256()
    for problem in problems:
        fields = [problem.id, problem.prompt, problem.reference]
        total.update(json.dumps(fields, sort_keys=True).encode())
    return total.hexdigest()


def find_problems(task: Task, stored_digest: str | None) -> tuple[list[Problem], str]:
    """The problems, and the digest under which their results are stored.

    Completions belong to the prompts that they were generated for. So an evaluation that 1.0 began
    keeps 1.0's prompts and ids, and takes today's answers.
    """
    try:
        problems = load_problems(task)
    except EvalError as error:
        if as_text := _chats_as_text(task, stored_digest):
            return as_text, digest(as_text)
        old = _as_stored_by_1_0(task, stored_digest)
        if old is None:
            raise
        notify(f"{error}\nThis evaluation goes on with the file as release 1.0 read it.")
        return old, digest(old)
    today = digest(problems)
    if today != stored_digest and (as_text := _chats_as_text(task, stored_digest)):
        return as_text, digest(as_text)
    old = None if today == stored_digest else _as_stored_by_1_0(task, stored_digest)
    if old is None or len(old) != len(problems):
        return problems, today
    pairs = list(zip(old, problems, strict=True))
    if count := sum(was.prompt != now.prompt for was, now in pairs):
        notify(
            f"release 1.0 misread {count} of these prompts, and this evaluation keeps them as they "
            "were. To start again with the right ones, choose another run.output_dir."
        )
    # GPQA's letter goes with the order of the choices in its prompt, which goes with the id.
    kept = [
        replace(was, reference=now.reference) if was.id == now.id else was for was, now in pairs
    ]
    if kept != old:
        notify("release 1.0 misread some answers. The grades are by the right ones.")
        task.grader += f", answers {digest(kept):.12}"
    return kept, digest(old)


def _chats_as_text(task: Task, stored_digest: str | None) -> list[Problem] | None:
    """The problems as release 1.1 read a table's cells. None unless that is the stored reading."""
    if stored_digest is None:
        return None
    earlier = copy.copy(task)
    earlier.reads_chats_in_cells = False
    try:
        problems = load_problems(earlier)
    except EvalError:
        return None
    if digest(problems) != stored_digest:
        return None
    notify(
        "an earlier release took these chat messages for text, and this evaluation keeps to that."
    )
    return problems


def _as_stored_by_1_0(task: Task, stored_digest: str | None) -> list[Problem] | None:
    """None unless that reading of the file is the stored one."""
    if stored_digest is None:
        return None
    try:
        problems = make_problems(task, _rows_of_1_0(task_file(task)))
    except (ValueError, csv.Error):
        return None
    return problems if digest(problems) == stored_digest else None


def _rows_of_1_0(path: Path) -> list[Row]:
    """It kept spaces and the last of two columns, took cells as they were, and rewrote numbers."""
    text = read_text(path)
    if is_table(path):
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
        header, *lines = (cells for cells in reader if any(map(str.strip, cells)))
        records = [dict(zip(header, cells, strict=True)) for cells in lines]
    else:
        records = [dict(pairs) for _, pairs in json_records(path, text)]
    rows = (Row.of(str(path), record.items()) for record in records)
    return [
        replace(row, fields={name: [_rewritten(each[-1])] for name, each in row.fields.items()})
        for row in rows
    ]


def _rewritten(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_rewritten, value))
    return json.dumps(value) if isinstance(value, float) else value
