"""Finds a grammar mask through a test written in Python."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import as_numpy, pointer
from ._callbacks import callback
from ._input import Input
from ._masks import words_for
from ._native import CData, ffi, lib
from ._regularizer import Callback, call_with

TokenTest: TypeAlias = Callable[[NDArray[np.int32]], ArrayLike]
"""Says, for each of these token ids, whether it is allowed."""


def answer(test: TokenTest, start: CData, count: int, allowed: CData) -> int:
    """Asks `test` about `count` tokens, writes its answers to `allowed`, and returns 0."""
    # `test` gets a copy of the ids, because it may keep them after the call.
    flags = as_numpy(test(np.frombuffer(ffi.buffer(start, 4 * count), np.int32).copy()))
    is_allowed = flags.astype(np.bool_)
    if flags.shape != (count,) or (flags != is_allowed).any():
        raise ValueError(f"the test must return a boolean for each of {count} tokens")
    ffi.buffer(allowed, count)[:] = is_allowed.tobytes()
    return 0


def find_mask(
    sampler: CData, regularizers: Collection[Callback], row: Input, test: TokenTest
) -> NDArray[np.uint32]:
    def ask(_user_data: CData, start: CData, count: int, allowed: CData) -> int:
        return answer(test, start, count, allowed)

    # The library refuses a larger vocabulary before it writes.
    words = np.empty(words_for(min(row.struct.vocab, 2**24)), np.uint32)
    with callback("int32_t(void *, int32_t *, size_t, uint8_t *)", ask) as c_test:
        arguments = sampler, row.struct, c_test, ffi.NULL, pointer("uint32_t *", words)
        call_with(regularizers, lib.csx_sampler_find_mask, *arguments)
    return words
