"""The sampler for one sequence."""

from __future__ import annotations

import operator
import secrets
import threading
from typing import Any

from ._arrays import Array, Integers, token_list
from ._batch import run
from ._calls import call, new_handle
from ._config import Config
from ._decoder import Decoder, as_decoder
from ._handles import SamplerHandle
from ._native import lib


class Sampler(SamplerHandle):
    """One sequence: a decoder, a seed, and the accepted tokens, whose number is the step.

    Without a seed it takes a random one. `copy.copy` gives an independent branch.
    """

    def __init__(self, decoder: Decoder | Config, seed: int | None = None) -> None:
        self._decoder = as_decoder(decoder)
        self._callbacks = self._decoder._callbacks
        self._seed = secrets.randbits(64) if seed is None else _checked_seed(seed)
        self._tokens: list[int] = []
        self._handle = new_handle("sampler", lib.csx_sampler_new, self._decoder._handle, self._seed)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._decoder, self._seed), self._tokens

    def __setstate__(self, tokens: list[int]) -> None:
        self.accept(tokens)

    @property
    def seed(self) -> int:
        return self._seed

    @seed.setter
    def seed(self, seed: int) -> None:
        with self._lock:
            self._seed = _checked_seed(seed)
            lib.csx_sampler_set_seed(self._handle, self._seed)

    @property
    def tokens(self) -> list[int]:
        """The accepted tokens."""
        return list(self._tokens)

    def sample(self, logits: Array, *, vocab: int | None = None, mask: Array | None = None) -> int:
        """Chooses the next token from one row, without accepting it."""
        return int(run([self], logits, vocab=vocab, mask=mask, token=True).token[0])

    def accept(self, tokens: int | Integers) -> None:
        """Adds a token, or several such as a prompt: all of them, or none if one is refused."""
        listed = token_list(tokens, "tokens").tolist()
        with self._lock:
            handle = self._handle
            if len(listed) > 1:
                handle = new_handle("sampler", lib.csx_sampler_clone, handle)
            for token in listed:
                call(lib.csx_sampler_accept, handle, token)
            self._handle = handle
            self._tokens += listed

    def reset(self) -> None:
        """Forgets the accepted tokens. The seed stays."""
        with self._lock:
            lib.csx_sampler_reset(self._handle)
            self._tokens.clear()


def _checked_seed(seed: int) -> int:
    if not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"a seed must be from 0 to 2^64 - 1, but is {seed}")
    return int(seed)
