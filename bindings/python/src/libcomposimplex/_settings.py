"""Tells the library how each row is decoded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import integers, pointer, token_list
from ._handles import DecoderHandle, SamplerHandle
from ._input import one_for_each_row
from ._native import ffi, growable, lib


def thread_limit(threads: int | None) -> int:
    """Translates `threads` for the library, in which 0 means the first decoder's setting."""
    if threads is not None and threads < 0:
        raise ValueError(f"threads must be 0 or more, but is {threads}")
    return 0 if threads is None else threads or lib.CSX_THREADS_ALL


class Settings:
    """A `csx_settings`, and everything that it points to."""

    def __init__(self, decoders: Any, rows: int, advance: bool) -> None:
        self.struct = growable("csx_settings")
        self._rows = rows
        is_list = isinstance(decoders, Sequence)
        owners = list(decoders) if is_list else [decoders]
        self.decoders: list[DecoderHandle] = []
        self.samplers: list[SamplerHandle] = []
        if all(isinstance(owner, DecoderHandle) for owner in owners):
            if advance and owners:
                raise TypeError("`advance` needs a list of Samplers, not Decoders")
            self.decoders = owners
            handles = [decoder._handle for decoder in owners] * (1 if is_list else rows)
            self._table = self.struct.decoders = ffi.new("csx_decoder *[]", handles)
        elif is_list and all(isinstance(owner, SamplerHandle) for owner in owners):
            self.samplers = owners
            self._table = ffi.new("csx_sampler *[]", [sampler._handle for sampler in owners])
            setattr(self.struct, "advancing_samplers" if advance else "samplers", self._table)
        else:
            raise TypeError("decoders must be a Decoder, a list of them, or a list of Samplers")
        if len(self._table) != rows:
            raise ValueError(f"there are {len(self._table)} decoders for {rows} rows")

    def set_draws(self, seed: object, step: object, given: object) -> None:
        if given is not None:
            self._given = one_for_each_row(given, np.int32, self._rows, "given")
            self.struct.given_tokens = pointer("int32_t *", self._given)
        if seed is not None:
            self._seeds = one_for_each_row(seed, np.uint64, self._rows, "seed")
            self.struct.seeds = pointer("uint64_t *", self._seeds)
            step = 0 if step is None else step
        if step is not None:
            self._steps = self._for_each_or_all(step, np.uint64, "step")
            self.struct.steps = pointer("uint64_t *", self._steps)

    def set_histories(self, histories: Any) -> None:
        if len(histories) != self._rows:
            raise ValueError(f"there are {len(histories)} histories for {self._rows} rows")
        self._histories = [token_list(tokens, "a row's history") for tokens in histories]
        self._starts = ffi.new("int32_t *[]", [pointer("int32_t *", h) for h in self._histories])
        self._lengths = ffi.new("size_t[]", [len(h) for h in self._histories])
        self.struct.histories, self.struct.history_lengths = self._starts, self._lengths

    def set_prompt_lengths(self, lengths: object) -> None:
        self._prompt_lengths = self._for_each_or_all(lengths, np.uintp, "prompt_length")
        self.struct.prompt_lengths = pointer("size_t *", self._prompt_lengths)

    def set_row_labels(self, labels: object) -> None:
        self._row_labels = one_for_each_row(labels, np.uintp, self._rows, "row_labels")
        self.struct.row_labels = pointer("size_t *", self._row_labels)

    def _for_each_or_all(
        self, values: object, dtype: type[np.integer[Any]], name: str
    ) -> NDArray[Any]:
        array = integers(values, dtype, name)
        array = np.full(self._rows, array) if array.ndim == 0 else array
        return one_for_each_row(array, dtype, self._rows, name)
