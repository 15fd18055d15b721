"""Regularisers written in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import CData, ffi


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


class Callback:
    """A regulariser as the library calls it. It must outlive every handle that can call it."""

    def __init__(self, name: str, regularizer: Regularizer) -> None:
        if not callable(regularizer):
            raise TypeError(f"the regulariser {name!r} is not callable")
        if "\0" in name:
            raise ValueError(f"the regulariser's name {name!r} holds a NUL")
        self.name = ffi.new("char[]", name.encode())
        # An exception cannot cross the library, so the latest waits here for the caller.
        self.raised: list[BaseException] = []
        raised = self.raised

        def gradient(_user_data: CData, at: CData, out: CData) -> int:
            try:
                # Copies, because the function may keep them and the library's are about to change.
                arrays = [_view(a, at.count, np.float32).copy() for a in (at.logits, at.p, at.q)]
                derivative = regularizer(Iterate(_view(at.ids, at.count, np.int32).copy(), *arrays))
                np.copyto(_view(out, at.count, np.float32), np.asarray(derivative))
            except BaseException as error:  # noqa: BLE001
                raised[:] = [error]
                return 1
            return 0

        self.gradient = ffi.callback("int32_t(void *, csx_iterate *, float *)", gradient, error=1)


def take_exception(callbacks: Iterable[Callback]) -> BaseException | None:
    """What a regulariser raised. An interrupt or an exit is raised again at once."""
    errors: list[BaseException] = []
    for callback in callbacks:
        errors += callback.raised
        callback.raised.clear()
    for error in errors:
        if not isinstance(error, Exception):
            raise error
    return errors[0] if errors else None


def _view(start: CData, count: int, dtype: type[np.generic]) -> NDArray[Any]:
    return np.frombuffer(ffi.buffer(start, count * np.dtype(dtype).itemsize), dtype)
