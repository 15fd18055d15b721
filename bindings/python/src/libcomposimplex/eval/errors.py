"""What the commands tell the user without a traceback."""

import difflib
import sys
from collections.abc import Iterable


class EvalError(ValueError):
    """Something that the user can put right. The message says where and how."""


def notify(message: str) -> None:
    """For what does not stop the command, but must not pass in silence."""
    print(f"Note: {message}", file=sys.stderr)


def suggest(name: str, allowed: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = list(allowed)
    lowered = {each.lower(): each for each in names}
    nearest = difflib.get_close_matches(name.lower(), lowered, n=1)
    guess = f'did you mean "{lowered[nearest[0]]}"? ' if nearest else ""
    return f"{guess}Allowed: {', '.join(names)}"
