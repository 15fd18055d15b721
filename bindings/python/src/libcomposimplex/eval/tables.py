"""CSV and its kin, as spreadsheets save them and as people type them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .errors import EvalError

_DELIMITER = r"[,;\t|]"


def field_name(name: str) -> str:
    return "_".join(name.lower().split())


def table_records(
    path: Path, text: str, prompt_fields: Sequence[str]
) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each record's place in the file, and its cells by column name."""
    # This limit applies to the whole process, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    start, delimiter = _find_header(path, text, prompt_fields)
    lines, skipped = io.StringIO(text[start:]), text.count("\n", 0, start)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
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


def _find_header(path: Path, text: str, prompt_fields: Sequence[str]) -> tuple[int, str]:
    """Where the header starts in the text, and its delimiter.

    The header is the first line with a prompt field beside another column, so titles and Excel's
    `sep=` line are passed over. The delimiter is the mark between those two columns.
    """
    names = "|".join(field_name(name).replace("_", "[ _]") for name in prompt_fields)
    padding = r'(?:[^\S\t\n]|")*'
    column = f"{padding}(?:{names}){padding}"
    before_another = rf"(?:.*{_DELIMITER})?{column}({_DELIMITER}).*\w"
    after_another = rf"[^\w\n]*\w.*({_DELIMITER}){column}(?:\2|$)"
    if header := re.search(f"(?im)^(?:{before_another}|{after_another})", text):
        return header.start(), header[1] or header[2]
    if not text.strip():
        raise EvalError(f"{path} holds no problems")
    raise EvalError(
        f'{path} needs a header that names its columns, with "{prompt_fields[0]}" among them, '
        f"but begins: {text.strip().splitlines()[0]:.80}"
    )


def _check_width(header: list[str], cells: list[str], delimiter: str) -> None:
    """Refuses a row whose cells do not line up with the header, apart from blanks at the end."""
    if any(map(str.strip, header[len(cells) :] + cells[len(header) :])):
        raise csv.Error(
            f"{len(cells)} cells under a header of {len(header)}; "
            f"a cell that holds {delimiter!r} or a line break needs quotes"
        )
