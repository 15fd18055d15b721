"""The error that the command shows without a traceback."""

import difflib
from collections.abc import Iterable


class EvalError(ValueError):
    """Something that the user can put right. The message says where and how."""


def suggest(name: str, allowed: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = list(allowed)
    lowered = {each.lower(): each for each in names}
    nearest = difflib.get_close_matches(name.lower(), lowered, n=1)
    guess = f'did you mean "{lowered[nearest[0]]}"? ' if nearest else ""
    return f"{guess}Allowed: {', '.join(names)}"
