"""A task file's records, from JSON Lines, a JSON list or CSV."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .chat import Prompt, checked_messages
from .errors import EvalError, notify
from .files import read_text
from .tables import field_name, table_records

Pairs = Iterable[tuple[str, Any]]

# What pandas and spreadsheets write where they have no value. "NA" and "None" can be answers.
_NO_VALUE = re.compile(r"nan|<na>|#n/a|#(?:div/0|null|num|ref|spill|value)!|#name\?", re.IGNORECASE)
# A cell of this shape is meant as a list, so it must be valid JSON. [0, 1] and [x] are text.
_LIST_OF_TEXTS = re.compile(r"""\[(?:.*,)?\s*["'“‘].*\]""", re.DOTALL)
_LIST_OF_MESSAGES = re.compile(r"""\[\s*\{(?=.*["'“‘]role["'”’]\s*:).*\]""", re.DOTALL)


class _Fraction(float):
    """A JSON number that remembers its digits, so that 2.50 does not become 2.5."""

    digits: str

    def __new__(cls, digits: str) -> Self:
        number = super().__new__(cls, digits)
        number.digits = repr(number) if "e" in digits.lower() else digits
        return number


class _Object(dict[str, Any]):
    """A JSON object that remembers its repeated keys."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


@dataclass(frozen=True)
class Row:
    """One record. Field names ignore letter case, and a space equals `_`."""

    place: str
    fields: dict[str, list[Any]]
    """Every value that the record gives to each name."""
    is_from_table: bool
    """In a table every value is text, even one that stands for a list or for a missing value."""

    @classmethod
    def of(cls, place: str, pairs: Pairs, is_from_table: bool) -> Self:
        fields: dict[str, list[Any]] = {}
        for name, value in pairs:
            fields.setdefault(field_name(name), []).append(value)
        return cls(place, fields, is_from_table)

    def error(self, message: str) -> EvalError:
        return EvalError(f"{self.place}: {message}")

    def get(self, *names: str) -> Any:
        """The first of these fields that is not null, blank or NaN, or None."""
        for name in names:
            values = [v for v in self.fields.get(field_name(name), []) if not self._is_gap(v)]
            if any(value != values[0] for value in values):
                advice = '; for several answers write one list, as in ["8", "eight"]'
                raise self.error(
                    f'"{name}" is there {len(values)} times, with different values. Keep one'
                    + advice * (name == "answer")
                )
            if values:
                return values[0]
        return None

    def _is_gap(self, value: Any) -> bool:
        if isinstance(value, str):
            return not value.strip() or (self.is_from_table and _stands_for_no_value(value))
        return value is None or _is_nan(value)

    def require(self, *names: str) -> Any:
        value = self.get(*names)
        if value is not None:
            return value
        for name in names:
            for gap in self.fields.get(field_name(name), []):
                if gap is not None and str(gap).strip():
                    shown = gap.strip() if isinstance(gap, str) else "NaN"
                    raise self.error(f'"{name}" is {shown}, which stands for a missing value')
        raise self.error(f'"{names[0]}" is missing or empty; found: {", ".join(self.fields)}')

    def text(self, *names: str) -> str:
        return self._as_text(names[0], self.require(*names))

    def prompt(self, names: Sequence[str]) -> Prompt:
        """Text, or a list of chat messages. A table's cell holds that list as JSON."""
        name = next((name for name in names if self.get(name) is not None), names[0])
        value = self.require(*names)
        if self.is_from_table and _LIST_OF_MESSAGES.fullmatch(value.strip()):
            value = self._json_in(name, value.strip())
        items = value if isinstance(value, list) else [value]
        if name != "messages" and not any(isinstance(item, dict) for item in items):
            return self._as_text(name, value)
        try:
            return checked_messages(value)
        except ValueError as error:
            raise self.error(f'"{name}" {error}') from None

    def texts(self, name: str) -> list[str]:
        """One text, or a list of them. A table's cell holds that list as JSON."""
        value = self.require(name)
        if self.is_from_table:
            value = self._list_or_text(name, value.strip())
        return [self._as_text(name, v) for v in (value if isinstance(value, list) else [value])]

    def _list_or_text(self, name: str, cell: str) -> Any:
        items = self._json_in(name, cell) if _LIST_OF_TEXTS.fullmatch(cell) else []
        if any(isinstance(item, str) for item in items):
            return items
        if cell.startswith("[") and cell.endswith("]"):  # It may be an interval or a vector.
            notify(
                f'{self.place}: "{name}" is taken as the one text {cell:.60}. '
                'For several, put each in quotes: ["1", "2"]'
            )
        return cell

    def _json_in(self, name: str, cell: str) -> Any:
        try:
            return _loads(cell)
        except json.JSONDecodeError as error:
            raise self.error(
                f'"{name}" is a list, but not JSON ({error.msg}): {cell:.60}. Write it as '
                'json.dumps does, with straight double quotes (") and each backslash doubled'
            ) from error

    def _as_text(self, name: str, value: Any) -> str:
        if not isinstance(value, str | int | float) or _is_nan(value):
            shown = json.dumps(value, default=repr)
            raise self.error(f'"{name}" must be text or a number, but is {shown:.60}')
        if isinstance(value, _Fraction):
            return value.digits
        return value if isinstance(value, str) else json.dumps(value)


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _stands_for_no_value(cell: str) -> bool:
    return _NO_VALUE.fullmatch(cell.strip()) is not None


def read_rows(path: Path, prompt_fields: Sequence[str]) -> list[Row]:
    """The file's records. A table's header is the first line that names one of `prompt_fields`."""
    text, is_table = read_text(path), path.suffix.lower() in (".csv", ".tsv")
    records = table_records(path, text, prompt_fields) if is_table else _json_records(path, text)
    rows = [Row.of(place, pairs, is_table) for place, pairs in records]
    if not rows:
        raise EvalError(f"{path} holds no problems")
    return rows


def _json_records(path: Path, text: str) -> Iterator[tuple[str, Pairs]]:
    if text.lstrip().startswith("["):
        items = ((f"item {n}", item) for n, item in enumerate(_parse(path, text, 1), 1))
    else:
        # Not splitlines(): JSON strings may hold U+2028 and its kin.
        lines = enumerate((line.lstrip("\ufeff") for line in text.split("\n")), 1)
        items = ((f"line {n}", _parse(path, line, n)) for n, line in lines if line.strip())
    for place, item in items:
        if not isinstance(item, _Object):
            raise EvalError(f"{path}, {place}: expected a JSON object")
        yield f"{path}, {place}", item.pairs


def _loads(text: str) -> Any:
    return json.loads(text, parse_float=_Fraction, object_pairs_hook=_Object)


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return _loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        rest = text[error.pos :].partition("\n")[0][:20]
        found = f", but found {rest!r}" if rest and error.msg.startswith("Expecting") else ""
        raise EvalError(f"{path}, {place}: invalid JSON: {error.msg}{found}") from error
