"""Regularisers written in Python."""

from __future__ import annotations

import itertools
import operator
import re
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._calls import call
from ._errors import Error
from ._native import CData, c_string, ffi, lib

_NO_EXCEPTION = -1
_exceptions = itertools.count()
_ALL_HISTORY = int(ffi.cast("size_t", -1))


@dataclass(frozen=True)
class Iterate:
    """The point at which to take the gradient. `ids`, `logits`, `p` and `q` cover the support."""

    ids: NDArray[np.int32]
    """The token ids, ascending."""
    logits: NDArray[np.float32]
    """The logits after the bias and the penalties, and before any temperature."""
    p: NDArray[np.float32]
    """The reference distribution. No entry is below 1e-38."""
    q: NDArray[np.float32]
    """The distribution that is being tried. No entry is 0."""
    row: int = 0
    """The row's index in the logits that you passed, or its entry of `row_labels`."""
    step: int | None = None
    """The sampler's step, or the call's if it gives one."""
    history: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    """The latest tokens, oldest first: at most as many as `regularizer` declares."""
    prompt_length: int | None = None
    """How many of the first tokens of `history` are the prompt, if the call says."""


Regularizer: TypeAlias = Callable[[Iterate], ArrayLike]
"""Returns the regulariser's derivative by q, for each token of the support."""

_Declaring = TypeVar("_Declaring", bound=Callable[..., Any])


class _Declared(NamedTuple):
    sum_over_tokens: bool = False
    history: int = 0


def regularizer(
    *, sum_over_tokens: bool = False, history: int | Literal["all"] = 0
) -> Callable[[_Declaring], _Declaring]:
    """A decorator that declares facts about a regulariser, or about a class of callable ones.

    It returns what it was given, so the function can still be imported by name and pickled.

    Args:
        sum_over_tokens: Each token's derivative depends on no other token's q. Such a term is
            solved in far fewer calls, with exact zeros, and need not be smooth. The q that it is
            shown need not sum to 1.
        history: How many of the latest tokens it reads. Above 0, a call with none is refused.
    """
    count = _ALL_HISTORY if history == "all" else operator.index(history)
    if isinstance(history, bool) or not 0 <= count <= _ALL_HISTORY:
        raise ValueError(f'history is a number of tokens or "all", but is {history!r}')

    def declare(function: _Declaring) -> _Declaring:
        # A plain tuple, so that a pickled regulariser does not depend on a private class.
        setattr(function, "_composimplex_declared", (bool(sum_over_tokens), count))  # noqa: B010
        return function

    return declare


class Registry(dict[str, Regularizer]):
    """Regularisers of which a config may name only some. A decoder keeps just those."""


@dataclass(eq=False)
class _Call:
    """A call into the library, with the exceptions that its regularisers raised meanwhile.

    Threads can share a regulariser, so some of those exceptions may belong to another call.
    """

    thread: int = field(default_factory=threading.get_ident)
    raised: dict[int, BaseException] = field(default_factory=dict)
    interrupt: BaseException | None = None


class Callback:
    """A regulariser as the library calls it. It must outlive every handle that can call it.

    An exception cannot cross the library, and a callback is not told whose call it is in. So each
    exception gets a number, which the callback returns and the library quotes in that row's error.
    """

    def __init__(self, name: str, regularizer: Regularizer) -> None:
        if not callable(regularizer):
            raise TypeError(f"the regulariser {name!r} is not callable")
        self.name = c_string(name, "a regulariser's name")
        self.declared = _Declared(*getattr(regularizer, "_composimplex_declared", ()))
        self.calls: set[_Call] = set()
        calls = self.calls

        def gradient(_user_data: CData, at: CData, out: CData) -> int:
            if all(waiting.interrupt is not None for waiting in tuple(calls)):
                return _NO_EXCEPTION
            derivative = np.asarray(regularizer(_iterate(at)))
            if derivative.shape != (at.count,):
                raise ValueError(_wrong_shape(derivative, at.count))
            # The library judges an infinity, whether the formula or the cast to f32 made it.
            with np.errstate(over="ignore"):
                np.copyto(_view(out, at.count, np.float32), derivative)
            return 0

        # cffi calls this with the exception. A `try` inside `gradient` would miss Ctrl-C, which is
        # usually raised on entry, before the first statement.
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


def table_of(callbacks: Collection[Callback]) -> CData:
    """An array of `csx_regularizer`, which borrows from the callbacks."""
    table = ffi.new("csx_regularizer[]", len(callbacks))
    for entry, callback in zip(table, callbacks, strict=True):
        entry.struct_size = ffi.sizeof("csx_regularizer")
        entry.name, entry.gradient = callback.name, callback.gradient
        entry.history = callback.declared.history
        entry.flags = lib.CSX_SUM_OVER_TOKENS if callback.declared.sum_over_tokens else 0
    return table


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


def _iterate(at: CData) -> Iterate:
    """Copies the arrays, because the regulariser may keep them and the library reuses its own."""
    logits, p, q = (_view(each, at.count, np.float32).copy() for each in (at.logits, at.p, at.q))
    return Iterate(
        _view(at.ids, at.count, np.int32).copy(),
        logits,
        p,
        q,
        row=at.row,
        step=at.step if at.flags & lib.CSX_ITERATE_HAS_STEP else None,
        history=_view(at.history, at.history_length, np.int32).copy(),
        prompt_length=at.prompt_length if at.flags & lib.CSX_ITERATE_HAS_PROMPT_LENGTH else None,
    )


def _wrong_shape(derivative: NDArray[Any], count: int) -> str:
    found = f"{derivative.item()!r}" if derivative.ndim == 0 else f"the shape {derivative.shape}"
    return (
        f"a regulariser returns its derivative for each of the {count} tokens, and not its value, "
        f"but this one returned {found}"
    )


def _view(start: CData, count: int, dtype: type[np.generic]) -> NDArray[Any]:
    return np.frombuffer(ffi.buffer(start, count * np.dtype(dtype).itemsize), dtype)
