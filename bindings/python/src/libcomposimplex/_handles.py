"""The base classes of `Decoder` and `Sampler`.

`run` needs their handles, and their methods call `run`. These classes break that import cycle.
"""

from __future__ import annotations

import threading
from collections.abc import Collection
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from ._arrays import pointer
from ._calls import call
from ._native import CData, growable, lib
from ._regularizer import Callback


class DecoderHandle:
    """The base of `Decoder`."""

    _handle: CData
    _callbacks: list[Callback]


class SamplerHandle:
    """The base of `Sampler`."""

    _handle: CData
    _callbacks: list[Callback]
    # The library reads and changes a sampler with the GIL released, so each use takes this lock. It
    # also guards `_callbacks`.
    _lock: threading.Lock
    # A snapshot of the sampler, which `_read` returns while a call that runs Python callbacks holds
    # the lock.
    _before_call: tuple[CData, NDArray[np.int32]] | None = None

    def _read(self, count: int = 0) -> tuple[CData, NDArray[np.int32]]:
        """Its `csx_sampler_info`, and at most `count` of its latest tokens."""
        if before := self._before_call:
            info, tokens = before
            return info, tokens[max(0, len(tokens) - count) :].copy()
        with self._lock:
            return self._read_while_held(count)

    def _read_while_held(self, count: int | None) -> tuple[CData, NDArray[np.int32]]:
        info = growable("csx_sampler_info")
        call(lib.csx_sampler_describe, self._handle, info)
        tokens = np.empty(info.length if count is None else min(count, info.length), np.int32)
        if len(tokens):
            start, buffer = info.length - len(tokens), pointer("int32_t *", tokens)
            call(lib.csx_sampler_tokens, self._handle, start, len(tokens), buffer)
        return info, tokens


def hold(
    samplers: Collection[SamplerHandle], held: ExitStack, *, runs_a_test: bool = False
) -> set[Callback]:
    """Locks the samplers for a call, until `held` closes. Returns their regularisers."""
    # Every call takes the locks in the same order, so that two cannot wait for each other.
    for sampler in sorted(set(samplers), key=id):
        held.enter_context(sampler._lock)
    callbacks = {callback for sampler in samplers for callback in sampler._callbacks}
    if callbacks or runs_a_test:
        # A callback that read a sampler through the lock would wait for its own call.
        for sampler in samplers:
            held.callback(setattr, sampler, "_before_call", None)
            sampler._before_call = sampler._read_while_held(None)
    return callbacks
