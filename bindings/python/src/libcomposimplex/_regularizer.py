"""Regularisers written in Python."""

from __future__ import annotations

import itertools
import re
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._calls import call
from ._errors import Error
from ._native import CData, c_string, ffi

_NO_EXCEPTION = -1
_exceptions = itertools.count()


@dataclass(frozen=True)
class Iterate:
    """Where mirror ascent stands. Each array has an entry for each token of the support."""

    ids: NDArray[np.int32]
    """The token ids, ascending."""
    logits: NDArray[np.float32]
    """After the bias and the penalties, before any temperature."""
    p: NDArray[np.float32]
    """The reference distribution."""
    q: NDArray[np.float32]
    """The current distribution."""


Regularizer: TypeAlias = Callable[[Iterate], ArrayLike]
"""Returns the regulariser's derivative by q, for each token of the support."""


@dataclass(eq=False)
class _Call:
    """A call into the library, and what its regularisers raised meanwhile, for it or another."""

    thread: int = field(default_factory=threading.get_ident)
    raised: dict[int, BaseException] = field(default_factory=dict)
    interrupt: BaseException | None = None


class Callback:
    """A regulariser as the library calls it. It must outlive every handle that can call it.

    An exception cannot cross the library, and a callback is not told whose row it works on. So each
    exception gets a number, which the callback returns and the library quotes in that row's error.
    """

    def __init__(self, name: str, regularizer: Regularizer) -> None:
        if not callable(regularizer):
            raise TypeError(f"the regulariser {name!r} is not callable")
        self.name = c_string(name, "a regulariser's name")
        self.calls: set[_Call] = set()
        calls = self.calls

        def gradient(_user_data: CData, at: CData, out: CData) -> int:
            if all(waiting.interrupt is not None for waiting in tuple(calls)):
                return _NO_EXCEPTION
            # Copies, because the function may keep them and the library's are about to change.
            arrays = [_view(a, at.count, np.float32).copy() for a in (at.logits, at.p, at.q)]
            derivative = regularizer(Iterate(_view(at.ids, at.count, np.int32).copy(), *arrays))
            np.copyto(_view(out, at.count, np.float32), np.asarray(derivative))
            return 0

        # Not a `try` in `gradient`: Ctrl-C is usually raised on entry, before its first statement.
        def keep(_type: object, error: BaseException, traceback: TracebackType | None) -> int:
            number = 1 + next(_exceptions) % (2**31 - 1)
            for waiting in tuple(calls):
                waiting.raised[number] = error.with_traceback(traceback)
                if not isinstance(error, Exception) and waiting.thread == threading.get_ident():
                    waiting.interrupt = error
            return number

        self.gradient = ffi.callback(
            "int32_t(void *, csx_iterate *, float *)", gradient, _NO_EXCEPTION, keep
        )


def call_with(
    callbacks: Collection[Callback], function: Callable[..., int], *arguments: object
) -> None:
    """As `call`, for a function that may run these regularisers.

    The error's cause is what the row that it names raised. An interrupt or exit is raised again.
    """
    if not callbacks:
        return call(function, *arguments)
    mine = _Call()
    try:
        for callback in callbacks:
            callback.calls.add(mine)
        call(function, *arguments)
    except Error as error:
        quoted = re.search(r"returned (\d+)$", str(error))
        cause = mine.raised.get(int(quoted[1])) if quoted else None
        if mine.interrupt is not None:
            cause = mine.interrupt
        if cause is None:
            raise
        if not isinstance(cause, Exception):
            raise cause from None
        message = f"{str(error).rpartition('returned')[0]}raised {cause!r}"
        raise Error(message, error.status) from cause
    finally:
        for callback in callbacks:
            callback.calls.discard(mine)


def _view(start: CData, count: int, dtype: type[np.generic]) -> NDArray[Any]:
    return np.frombuffer(ffi.buffer(start, count * np.dtype(dtype).itemsize), dtype)
