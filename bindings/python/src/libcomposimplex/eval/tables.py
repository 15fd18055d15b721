"""CSV and its kin, as spreadsheets save them and as people type them."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from .errors import EvalError

_DELIMITERS = ",;\t|"
_MOST_LINES_ABOVE_HEADER = 50


def field_name(name: str) -> str:
    return "_".join(name.lower().split())


def table_records(
    path: Path, text: str, prompt_fields: Sequence[str]
) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each record's place, and its cells by name. Titles and Excel's `sep=` line are passed over."""
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = list(io.StringIO(text))
    skipped, delimiter = _find_header(path, lines, prompt_fields)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        header = next(reader)
        line = skipped + reader.line_num + 1
        for cells in reader:
            if any(map(str.strip, cells)):
                _check_width(header, cells, delimiter)
                yield f"{path}, line {line}", list(zip(header, cells, strict=False))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise EvalError(f"{path}, line {line}: invalid CSV: {error}") from error


def _find_header(path: Path, lines: list[str], prompt_fields: Sequence[str]) -> tuple[int, str]:
    """How many lines are above it, and its delimiter."""
    wanted = set(map(field_name, prompt_fields))
    for skipped, delimiter in itertools.product(range(_MOST_LINES_ABOVE_HEADER + 1), _DELIMITERS):
        reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
        names = set(map(field_name, next(reader, []))) - {""}
        if len(names) > 1 and names & wanted:
            return skipped, delimiter
    first = next((line.strip() for line in lines if line.strip()), None)
    if first is None:
        raise EvalError(f"{path} holds no problems")
    raise EvalError(
        f'{path} needs a header that names its columns, with "{prompt_fields[0]}" among them, '
        f"but begins: {first:.80}"
    )


def _check_width(header: list[str], cells: list[str], delimiter: str) -> None:
    """Only blank cells and unnamed columns may be left over: else a cell was split or joined."""
    if any(map(str.strip, header[len(cells) :] + cells[len(header) :])):
        raise csv.Error(
            f"{len(cells)} cells under a header of {len(header)}; "
            f"a cell that holds {delimiter!r} or a line break needs quotes"
        )
