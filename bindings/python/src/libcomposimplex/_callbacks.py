"""Callbacks that one call runs on the caller's own thread."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType

from ._native import CData, ffi


@contextmanager
def callback(c_type: CData | str, function: Callable[..., int]) -> Iterator[CData]:
    """Wraps `function` for C, where an exception becomes a return value of -1.

    The exception is raised again when the block ends, in place of the library's error.
    """
    raised: list[BaseException] = []

    # cffi calls this with the exception. A `try` inside `function` would miss Ctrl-C, which is
    # usually raised on entry, before the first statement.
    def keep(_type: object, error: BaseException, traceback: TracebackType | None) -> None:
        raised.append(error.with_traceback(traceback))

    pointer = ffi.callback(c_type, function, -1, keep)
    try:
        yield pointer
    finally:
        if raised:
            _raise_as_it_was(raised.pop())


def _raise_as_it_was(error: BaseException) -> None:
    """Raises the error with its own context. A plain `raise` would make that the library's error."""
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context
