"""A solved row as short, stable text, for snapshot tests."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Integers, as_numpy, is_tensor, pointer, token_list
from ._calls import call, fetch
from ._native import CData, c_string, ffi, lib, text


def render_snapshot(
    log_q: Array, *, candidates: Integers | None = None, max_tokens: int = 10, digits: int = 4
) -> str:
    """The likeliest tokens with their probabilities, best first, and the mass left out.

    Args:
        log_q: One row, as `Decoder.solve` leaves it.
        candidates: The token id of each entry, if the row is a list of candidates.
        max_tokens: The most tokens to list.
        digits: How many decimals each probability has, from 1 to 6.
    """
    if max_tokens < 0 or digits < 0:
        raise ValueError(f"max_tokens and digits must be positive, not {max_tokens} and {digits}")
    row = _Row(log_q, candidates)
    return text(fetch("char", lib.csx_snapshot_render, *row.arguments(), max_tokens, digits))


def assert_snapshot(
    log_q: Array, snapshot: str, *, candidates: Integers | None = None, tolerance: float = 1e-4
) -> None:
    """Raises `SnapshotError`, which says what differs, unless the row matches a rendered text.

    Each probability may be off by `tolerance`, beyond the text's own rounding.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    row = _Row(log_q, candidates)
    call(lib.csx_snapshot_compare, *row.arguments(), c_string(snapshot, "a snapshot"), tolerance)


class _Row:
    """The arrays that both calls point to."""

    def __init__(self, log_q: Array, candidates: Integers | None) -> None:
        values = as_numpy(log_q.float() if is_tensor(log_q) else log_q)
        if values.ndim == 0 or values.size != values.shape[-1]:
            raise ValueError(f"a snapshot is of one row, but the shape is {values.shape}")
        self._values: NDArray[Any] = np.array(values, np.float32).ravel()
        self._ids = None
        if candidates is not None:
            self._ids = token_list(as_numpy(candidates).ravel(), "candidates")
        if self._ids is not None and len(self._ids) != len(self._values):
            raise ValueError(
                f"there are {len(self._ids)} candidates for {len(self._values)} entries"
            )

    def arguments(self) -> tuple[CData, CData, int]:
        ids = ffi.NULL if self._ids is None else pointer("int32_t *", self._ids)
        return pointer("float *", self._values), ids, len(self._values)
