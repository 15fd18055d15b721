"""Callbacks that one call runs on the caller's own thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType

from ._native import CData, ffi


@contextmanager
def callback(c_type: CData | str, function: Callable[..., int]) -> Iterator[CData]:
    """A C function that returns -1 if `function` raises. That replaces the library's error."""
    raised: list[BaseException] = []

    # Not a `try` in `function`: Ctrl-C is usually raised on entry, before its first statement.
    def keep(_type: object, error: BaseException, traceback: TracebackType | None) -> None:
        raised.append(error.with_traceback(traceback))

    pointer = ffi.callback(c_type, function, -1, keep)
    try:
        yield pointer
    finally:
        if raised:
            _raise_as_it_was(raised.pop())


def _raise_as_it_was(error: BaseException) -> None:
    """A plain `raise` would make the library's error its context."""
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context
