"""Reads the files that people write: experiments, and tasks in JSON Lines, JSON or CSV."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import EvalError

HUB_PREFIX = "hf://datasets/"


def read_text(path: Path) -> str:
    """The file's text, without a byte-order mark and with LF line ends."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise EvalError(f"cannot read {path}: {error.strerror}") from error
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise EvalError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def fetch(source: str) -> Path:
    """The local path of a file, or of `hf://datasets/OWNER/NAME[@REVISION]/FILE` on the hub."""
    if not source.startswith(HUB_PREFIX):
        return Path(source)
    parts = re.fullmatch(r"([^/]+/[^/@]+)(?:@([^/]+))?/(.+)", source.removeprefix(HUB_PREFIX))
    if not parts:
        raise EvalError(f"{source} is not of the form {HUB_PREFIX}OWNER/NAME/FILE")
    import huggingface_hub

    repository, revision, name = parts.groups()
    try:
        return Path(
            huggingface_hub.hf_hub_download(
                repository, name, repo_type="dataset", revision=revision
            )
        )
    except Exception as error:  # The hub's client has no common base for its failures.
        raise EvalError(
            f"cannot download {source}: {error}\n"
            "For a gated data set, accept its terms and run `hf auth login`. "
            "Or set data_file to a local copy."
        ) from error


def _spelling(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


@dataclass(frozen=True)
class Row:
    """One record of a task file. Field names ignore letter case, and a space equals `_`."""

    place: str
    fields: Mapping[str, Any]

    def error(self, message: str) -> EvalError:
        return EvalError(f"{self.place}: {message}")

    def get(self, *names: str) -> Any:
        """The first of these fields that is not null or blank, or None."""
        for name in names:
            value = self.fields.get(_spelling(name))
            if value is not None and not (isinstance(value, str) and not value.strip()):
                return value
        return None

    def require(self, *names: str) -> Any:
        value = self.get(*names)
        if value is None:
            raise self.error(f'"{names[0]}" is missing or empty; found: {", ".join(self.fields)}')
        return value

    def text(self, *names: str) -> str:
        return self.as_text(names[0], self.require(*names))

    def as_text(self, name: str, value: Any) -> str:
        if not isinstance(value, str | int | float):
            raise self.error(f'"{name}" must be text or a number, but is {json.dumps(value):.60}')
        return value if isinstance(value, str) else json.dumps(value)


def read_rows(path: Path) -> list[Row]:
    text = read_text(path)
    if path.suffix.lower() in (".csv", ".tsv"):
        records = _csv_records(path, text)
    elif text.lstrip().startswith("["):
        records = (
            (f"item {number}", item) for number, item in enumerate(_parse_json(path, text, 1), 1)
        )
    else:
        # Not splitlines(): JSON strings may hold U+2028 and its kin.
        lines = (line.lstrip("\ufeff") for line in text.split("\n"))
        records = (
            (f"line {number}", _parse_json(path, line, number))
            for number, line in enumerate(lines, 1)
            if line.strip()
        )
    rows = []
    for place, record in records:
        if not isinstance(record, dict):
            raise EvalError(f"{path}, {place}: expected a JSON object")
        rows.append(Row(f"{path}, {place}", {_spelling(k): v for k, v in record.items()}))
    if not rows:
        raise EvalError(f"{path} holds no problems")
    return rows


def _parse_json(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise EvalError(f"{path}, {place}: invalid JSON: {error.msg}") from error


def _csv_records(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    header: list[str] = []
    line = 1
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                pass
            elif not header:
                header = cells
            elif len(cells) == len(header):
                yield f"line {line}", dict(zip(header, cells, strict=True))
            else:
                raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
            line = reader.line_num + 1
    except csv.Error as error:
        raise EvalError(f"{path}, line {line}: invalid CSV: {error}") from error
