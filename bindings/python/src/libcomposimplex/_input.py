"""Describes logits, masks and candidate lists to the library."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Integers, integers, logit_rows, pointer
from ._masks import mask_words
from ._native import CData, growable


class Input:
    """A `csx_input`, and the arrays that it points to."""

    def __init__(
        self,
        logits: Array,
        *,
        vocab: int | None,
        mask: Array | None,
        candidates: Array | None = None,
        candidate_counts: Integers | None = None,
        out: Array | None = None,
    ) -> None:
        """`out` is where the distribution will go, which may be the logits."""
        self._logits, dtype = logit_rows(logits, writable=False)
        self._out = None
        if out is not None:
            self._out, out_dtype = logit_rows(out, writable=True)
            if out.shape != logits.shape or out_dtype != dtype:
                raise ValueError(
                    f"`out` must have the logits' shape and type, {tuple(logits.shape)} of "
                    f"{logits.dtype}, not {tuple(out.shape)} of {out.dtype}"
                )
        self.rows, width = self._logits.shape
        if vocab is None:
            if candidates is not None:
                raise ValueError("candidates need `vocab`, the size of the whole vocabulary")
            vocab = width
        if vocab < 1 or width < 1:
            raise ValueError("a row needs at least one token")

        struct = self.struct = growable("csx_input")
        struct.logits = pointer("void *", self._logits)
        struct.rows, struct.vocab, struct.width, struct.dtype = self.rows, vocab, width, dtype
        struct.stride = _stride(self._logits)
        if mask is not None:
            padded_vocab = max(vocab, width) if candidates is None else vocab
            self._masks = mask_words(mask, self.rows, vocab, padded_vocab)
            if self._out is not None and np.may_share_memory(self._masks, self._out):
                self._masks = self._masks.copy()
            struct.masks = pointer("uint32_t *", self._masks)
            struct.mask_stride = self._masks.shape[1]
        if candidates is not None:
            self._set_candidates(candidates, candidate_counts)
        elif candidate_counts is not None:
            raise ValueError("candidate_counts needs candidates")

    def set_destination(self, output: CData) -> None:
        """Points a `csx_output` at `out`."""
        if self._out is None:
            return
        start, stride = pointer("void *", self._out), _stride(self._out)
        if (start, stride) == (self.struct.logits, self.struct.stride):
            output.overwrite = start
        elif np.may_share_memory(self._out, self._logits):
            raise ValueError("`out` must be the logits themselves, or not overlap them")
        else:
            output.destination, output.destination_stride = start, stride

    def _set_candidates(self, candidates: Array, counts: Integers | None) -> None:
        ids = np.atleast_2d(integers(candidates, np.int32, "candidates"))
        if ids.shape != self._logits.shape:
            raise ValueError(f"candidates has the shape {ids.shape}, not {self._logits.shape}")
        # The library reads them with the stride of the logits.
        self._ids = np.empty((self.rows, self.struct.stride), np.int32)
        self._ids[:, : ids.shape[1]] = ids
        self.struct.candidate_ids = pointer("int32_t *", self._ids)
        if counts is not None:
            self._counts = one_for_each_row(counts, np.uintp, self.rows, "candidate_counts")
            self.struct.candidate_counts = pointer("size_t *", self._counts)


def _stride(rows: NDArray[Any]) -> int:
    return int(rows.strides[0] // rows.itemsize if len(rows) > 1 else rows.shape[1])


def one_for_each_row(
    values: object, dtype: type[np.integer[Any]], rows: int, name: str
) -> NDArray[Any]:
    array = np.atleast_1d(integers(values, dtype, name))
    if array.shape != (rows,):
        raise ValueError(f"{name} needs one value for each of {rows} rows, but has {array.size}")
    return array
