"""Describes logits, and all that comes with each row, to the library."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, Integers, as_numpy, integers, is_array, pointer
from ._masks import mask_words
from ._native import CData, ffi, growable
from ._results import record_type
from ._rows import Logits, Rows

Masks: TypeAlias = "Array | Sequence[Array | None]"
Bias: TypeAlias = Mapping[int, float] | Sequence[Mapping[int, float] | None]

_BIAS = record_type("csx_bias")


@dataclass(frozen=True, eq=False, kw_only=True)
class Totals:
    """What lists of candidates leave out of their rows: a number for each row, or one for all.

    They describe the logits z as the model gave them. NaN is "not known". Sum in f32 or better.
    """

    raw_log_total: ArrayLike = math.nan
    """ln of the sum of exp(z) over the whole row, for the raw model's outputs."""
    log_total: ArrayLike = math.nan
    """That logarithm for z / `Selection.total_temperature`, if the decoder starts with top-p."""
    ceiling: ArrayLike = math.nan
    """A bound on the logits that are left out. It is not needed if `Selection.is_certain`."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Second rows that are lists. They must hold every token of the support."""

    logits: Logits
    ids: Array
    """The token id of each logit."""
    counts: Integers | None = None
    """How many candidates each row has, if not all."""


Second: TypeAlias = "Logits | Candidates"


class Input:
    """A `csx_input`, and the arrays that it points to."""

    def __init__(
        self,
        logits: Logits,
        *,
        vocab: int | None,
        mask: Masks | None = None,
        candidates: Array | None = None,
        candidate_counts: Integers | None = None,
        totals: Totals | None = None,
        bias: Bias | None = None,
        second: Second | None = None,
        out: Logits | None = None,
    ) -> None:
        """`out` is where the distribution will go, which may be the logits."""
        self._logits = Rows(logits, writable=out is logits)
        self._out = self._logits if out is logits else None if out is None else self._writable(out)
        self.rows, width = self._logits.count, self._logits.width
        self.is_flat = len(self._logits.shape) == 1
        if vocab is None:
            if candidates is not None:
                raise ValueError("candidates need `vocab`, the size of the whole vocabulary")
            vocab = width
        if vocab < 1 or width < 1:
            raise ValueError("a row needs at least one token")

        self.struct = growable("csx_input")
        self.struct.vocab = vocab
        self._logits.describe(self.struct)
        if mask is not None:
            self._set_masks(mask, vocab, max(vocab, width) if candidates is None else vocab)
        if candidates is not None:
            self._set_candidates(candidates, candidate_counts)
        elif candidate_counts is not None:
            raise ValueError("candidate_counts needs candidates")
        if totals is not None:
            self._set_totals(totals)
        if bias is not None:
            self._set_biases([bias] * self.rows if isinstance(bias, Mapping) else bias)
        if second is not None:
            self._set_second(second, vocab)

    def set_destination(self, output: CData) -> None:
        """Points a `csx_output` at `out`."""
        if self._out is None:
            return
        if self._out.is_same_as(self._logits):
            if self._out.overlap_each_other():
                raise ValueError("rows that overlap each other cannot be overwritten")
            output.overwrite = self._logits.start
        elif self._out.is_separate:
            raise ValueError("`out` must be the logits themselves, or one array for all rows")
        elif self._out.overlap(self._logits):
            raise ValueError("`out` must be the logits themselves, or not overlap them")
        else:
            output.destination, output.destination_stride = self._out.start, self._out.stride

    def _writable(self, out: Logits) -> Rows:
        rows, logits = Rows(out, writable=True), self._logits
        if (rows.shape, rows.dtype) != (logits.shape, logits.dtype):
            found = "another type" if rows.shape == logits.shape else rows.shape
            raise ValueError(
                f"`out` must have the logits' shape and type, but has {found}, and they have the "
                f"shape {logits.shape}"
            )
        return rows

    def _set_masks(self, mask: Masks, vocab: int, padded_vocab: int) -> None:
        def words(given: Any, rows: int) -> NDArray[Any]:
            packed = mask_words(given, rows, vocab, padded_vocab)
            return packed.copy() if self._out and self._out.may_hold(packed) else packed

        if isinstance(mask, Sequence) and len(mask) == self.rows and all(map(_is_one_mask, mask)):
            self._masks = [None if each is None else words(each, 1) for each in mask]
            starts = [ffi.NULL if m is None else pointer("uint32_t *", m) for m in self._masks]
            self.struct.mask_rows = self._mask_starts = ffi.new("uint32_t *[]", starts)
        else:
            self._words = words(mask, self.rows)
            self.struct.masks = pointer("uint32_t *", self._words)
            self.struct.mask_stride = self._words.shape[1]

    def _set_candidates(self, candidates: Array, counts: Integers | None) -> None:
        ids = np.atleast_2d(integers(candidates, np.int32, "candidates"))
        if ids.shape != (shape := (self.rows, self._logits.width)):
            raise ValueError(f"candidates has the shape {ids.shape}, not {shape}")
        # The library reads them with the stride of the logits.
        self._ids = np.empty((self.rows, self.struct.stride), np.int32)
        self._ids[:, : ids.shape[1]] = ids
        self.struct.candidate_ids = pointer("int32_t *", self._ids)
        if counts is not None:
            self._counts = one_for_each_row(counts, np.uintp, self.rows, "candidate_counts")
            self.struct.candidate_counts = pointer("size_t *", self._counts)

    def _set_totals(self, totals: Totals) -> None:
        self._totals = np.empty((self.rows, 3), np.float64)
        for column, (name, _) in enumerate(ffi.typeof("csx_totals").fields):
            values = as_numpy(getattr(totals, name))
            if values.shape not in ((), (self.rows,)):
                raise ValueError(f"{name} has the shape {values.shape}, for {self.rows} rows")
            self._totals[:, column] = values
        self.struct.totals = pointer("csx_totals *", self._totals)

    def _set_biases(self, biases: Sequence[Mapping[int, float] | None]) -> None:
        if len(biases) != self.rows:
            raise ValueError(f"there are {len(biases)} biases for {self.rows} rows")
        self._biases = [_bias_entries(bias or {}) for bias in biases]
        starts = ffi.new("csx_bias *[]", [pointer("csx_bias *", each) for each in self._biases])
        self.struct.biases = self._bias_starts = starts
        counts = ffi.new("size_t[]", [len(each) for each in self._biases])
        self.struct.bias_counts = self._bias_counts = counts

    def _set_second(self, second: Second, vocab: int) -> None:
        if isinstance(second, Candidates):
            self._second = Input(
                second.logits, vocab=vocab, candidates=second.ids, candidate_counts=second.counts
            )
        else:
            self._second = Input(second, vocab=vocab)
        if self._second.rows != self.rows:
            raise ValueError(f"there are {self._second.rows} second rows for {self.rows} rows")
        if self._out and self._out.overlap(self._second._logits):
            raise ValueError("the second rows may not overlap the rows that are written")
        self.struct.second = self._second.struct


def _is_one_mask(mask: object) -> bool:
    return mask is None or isinstance(mask, Sequence) or (is_array(mask) and mask.ndim == 1)


def _bias_entries(bias: Mapping[int, float]) -> NDArray[np.void]:
    entries = np.empty(len(bias), _BIAS)
    entries["id"] = integers(list(bias), np.int32, "a bias's tokens")
    entries["bias"] = list(bias.values())
    return entries


def one_for_each_row(
    values: object, dtype: type[np.integer[Any]], rows: int, name: str
) -> NDArray[Any]:
    array = np.atleast_1d(integers(values, dtype, name))
    if array.shape != (rows,):
        raise ValueError(f"{name} needs one value for each of {rows} rows, but has {array.size}")
    return array
