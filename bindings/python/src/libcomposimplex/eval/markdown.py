"""Reports that read well both in a terminal and rendered."""

import re
from collections.abc import Callable

Quote = Callable[[str], str]
"""Makes a user's text safe to put in a report."""

# An underscore between letters or digits starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]~$#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def for_terminal(text: str) -> str:
    """Escapes line breaks and other characters that cannot be printed."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def for_markdown(text: str) -> str:
    """Escapes the text, so that Markdown shows what `for_terminal` prints."""
    return _MARKUP.sub(r"\\\g<0>", for_terminal(text)).translate(_ENTITIES)


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the heading, and the first column is the only one aligned left."""
    lines = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    first, *widths = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "\n".join(
        "| " + " | ".join([label.ljust(first), *map(str.rjust, cells, widths)]) + " |"
        for label, *cells in lines
    )
