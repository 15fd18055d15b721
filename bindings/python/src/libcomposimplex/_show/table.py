"""A comparison as text."""

import textwrap
import unicodedata
from itertools import zip_longest

import numpy as np

from .comparison import Comparison

_HEADING_WIDTH = 20


def table(comparison: Comparison) -> str:
    wrapped = [textwrap.wrap(label, _HEADING_WIDTH) for label in comparison.labels]
    headings = [list(line) for line in zip_longest(["token"], *wrapped, fillvalue="")]
    tokens = [
        [token, *map(_probability, row)]
        for token, row in zip(comparison.tokens, comparison.probabilities, strict=True)
    ]
    metrics = [
        [name, *(str(v) if isinstance(v, np.integer) else f"{v:z.3f}" for v in values)]
        for name, values in comparison.metrics.items()
    ]
    widths = [max(map(_cells, column)) for column in zip(*headings, *tokens, *metrics, strict=True)]
    blocks = (headings + tokens, metrics)
    return "\n\n".join("\n".join(_line(row, widths) for row in block) for block in blocks)


def _probability(value: float) -> str:
    """A token that cannot be drawn must not look like one that rarely is."""
    if value == 0:
        return "-"
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.0e}"


def _line(row: list[str], widths: list[int]) -> str:
    gaps = [" " * (width - _cells(text)) for text, width in zip(row, widths, strict=True)]
    numbers = [gap + text for gap, text in zip(gaps[1:], row[1:], strict=True)]
    return "  ".join([row[0] + gaps[0], *numbers]).rstrip()


def _cells(text: str) -> int:
    """How wide a terminal draws it."""
    drawn = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in drawn)
