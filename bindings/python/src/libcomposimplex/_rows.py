"""Rows of logits in their owner's memory: one array, or a list of rows that lie anywhere."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, is_array, logit_rows, pointer
from ._native import CData, ffi, lib

Logits: TypeAlias = "Array | Sequence[Array]"
"""Of the shape (vocab,) or (rows, vocab), or a list of rows."""


class Rows:
    """A view of `count` rows of `width` entries, whose type is the `CSX_` constant `dtype`."""

    def __init__(self, logits: Logits, *, writable: bool = False) -> None:
        self._separate: list[NDArray[Any]] | None = None
        if isinstance(logits, Sequence):
            self._view_each(logits, writable)
            return
        self._array, self.dtype = logit_rows(logits, writable=writable)
        self.count, self.width = self._array.shape
        self.shape, self._entry_size = tuple(logits.shape), self._array.itemsize
        self.stride = self._array.strides[0] // self._entry_size if self.count > 1 else self.width
        self.start = pointer("void *", self._array)

    def _view_each(self, rows: Sequence[Array], writable: bool) -> None:
        if not all(is_array(row) and row.ndim == 1 for row in rows):
            raise TypeError("a list of logits must hold a 1-D NumPy array or tensor for each row")
        views = [logit_rows(row, writable=writable) for row in rows]
        kinds = {(view.shape[1], view.itemsize, dtype) for view, dtype in views}
        if len(kinds) > 1:
            raise ValueError("the rows of a list must all have one length and one type")
        self.width, self._entry_size, self.dtype = kinds.pop() if rows else (1, 4, lib.CSX_F32)
        self._separate = [view for view, _ in views]
        self.count, self.shape, self.stride = len(rows), (len(rows), self.width), self.width
        self.start = ffi.new("void *[]", [pointer("void *", view) for view in self._separate])

    @property
    def is_separate(self) -> bool:
        return self._separate is not None

    def describe(self, struct: CData) -> None:
        """Fills in the fields of a `csx_input` that give the rows' address, shape and type."""
        struct.rows, struct.width = self.count, self.width
        struct.stride, struct.dtype = self.stride, self.dtype
        setattr(struct, "logit_rows" if self.is_separate else "logits", self.start)

    def is_same_as(self, other: Rows) -> bool:
        if self.is_separate and other.is_separate:
            return list(self.start) == list(other.start)
        return (self.start, self.stride) == (other.start, other.stride)

    def overlap_each_other(self) -> bool:
        return self.is_separate and bool((np.diff(self._addresses()) < self._row_size).any())

    def overlap(self, other: Rows) -> bool:
        if not other.is_separate and not self.may_hold(other._array):
            return False
        ours, theirs = self._addresses(), other._addresses()
        # Two rows overlap if each starts before the other ends.
        started = np.searchsorted(ours, theirs + other._row_size)
        ended = np.searchsorted(ours + self._row_size, theirs, side="right")
        return bool((started > ended).any())

    def may_hold(self, array: NDArray[Any]) -> bool:
        return self.is_separate or np.may_share_memory(self._array, array)

    @property
    def _row_size(self) -> int:
        return int(self.width * self._entry_size)

    def _addresses(self) -> NDArray[np.uintp]:
        """Where each row starts, in ascending order."""
        if self._separate is not None:
            return np.sort(np.array([row.ctypes.data for row in self._separate], np.uintp))
        offsets = np.arange(self.count, dtype=np.uintp) * (self.stride * self._entry_size)
        return offsets + np.uintp(self._array.ctypes.data)
