"""A task file's records, from JSON Lines, a JSON list or CSV."""

import ast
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
    is_from_table: bool = False
    """Then each value is text, even where it stands for a list or for no value."""

    @classmethod
    def of(cls, place: str, pairs: Pairs, is_from_table: bool = False) -> Self:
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
        """Text, or chat messages. A table holds those as JSON or Python writes them."""
        name = next((name for name in names if self.get(name) is not None), names[0])
        value = self.require(*names)
        if self.is_from_table:
            value = next(filter(_has_messages, _lists_in(value.strip())), value)
        items = value if isinstance(value, list) else [value]
        if name != "messages" and not any(isinstance(item, dict) for item in items):
            return self._as_text(name, value)
        try:
            return checked_messages(value)
        except ValueError as error:
            raise self.error(f'"{name}" {error}') from None

    def texts(self, name: str) -> list[str]:
        """One text or a list. A table holds a list as JSON or Python writes it."""
        value = self.require(name)
        if self.is_from_table:
            value = self._list_in(name, value.strip())
        return [self._as_text(name, v) for v in (value if isinstance(value, list) else [value])]

    def _list_in(self, name: str, cell: str) -> Any:
        if not (cell.startswith("[") and cell.endswith("]")):
            return cell
        for items in _lists_in(cell):
            if any(isinstance(item, str) for item in items):
                return items
        # It may be an interval or a vector.
        notify(
            f'{self.place}: "{name}" is taken as the one text {cell:.60}. '
            'For several, put each in quotes: ["1", "2"]'
        )
        return cell

    def _as_text(self, name: str, value: Any) -> str:
        if not isinstance(value, str | int | float) or _is_nan(value):
            shown = json.dumps(value, default=repr)
            raise self.error(f'"{name}" must be text or a number, but is {shown:.60}')
        if isinstance(value, _Fraction):
            return value.digits
        return value if isinstance(value, str) else json.dumps(value)


def _lists_in(cell: str) -> Iterator[list[Any]]:
    """Each way in which the cell reads as a list."""
    if not cell.startswith("["):
        return
    typed = cell.translate(str.maketrans("“”‘’", "\"\"''"))
    for read, text in ((_loads, cell), (ast.literal_eval, cell), (ast.literal_eval, typed)):
        try:
            items = read(text)
        except (ValueError, TypeError, SyntaxError, RecursionError):
            continue
        if isinstance(items, list):
            yield items


def _has_messages(items: list[Any]) -> bool:
    return any(isinstance(item, dict) and "role" in item for item in items)


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _stands_for_no_value(cell: str) -> bool:
    return _NO_VALUE.fullmatch(cell.strip()) is not None


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def read_rows(path: Path, prompt_fields: Sequence[str]) -> list[Row]:
    """A table's header is the first line that names one of `prompt_fields`."""
    text = read_text(path)
    records = (
        table_records(path, text, prompt_fields) if is_table(path) else json_records(path, text)
    )
    rows = [Row.of(place, pairs, is_table(path)) for place, pairs in records]
    if not rows:
        raise EvalError(f"{path} holds no problems")
    return rows


def json_records(path: Path, text: str) -> Iterator[tuple[str, Pairs]]:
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
