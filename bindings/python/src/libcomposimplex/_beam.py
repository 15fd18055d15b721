"""Beam search."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from ._arrays import Integers, checked_seed, pointer, token_list
from ._calls import call, new_handle
from ._config import Config
from ._decoder import Decoder, as_decoder
from ._input import Input, Masks, Second
from ._native import ffi, growable, lib
from ._regularizer import call_with
from ._rows import Logits


@dataclass(frozen=True)
class FinishedSequence:
    tokens: list[int]
    """The generated tokens, with the end token if one finished the sequence."""
    log_prob: float
    score: float
    """`log_prob` divided by the length to the power `length_penalty`; with a seed, perturbed."""


class BeamSearch:
    """A search in progress: you run the model, and it keeps the beams. It starts with one.

    Args:
        width: How many beams stay live, and how many finished sequences are kept.
        max_length: The most tokens to generate.
        end_tokens: The tokens that finish a sequence.
        length_penalty: A score is the log-probability over the length to this power.
        decoder: Scores by its q, in place of the raw model.
        prompt: What the decoder's penalties see before the generated tokens.
        seed: Makes the search stochastic. The finished sequences are then distinct samples without
            replacement, in the order sampled.
    """

    def __init__(
        self,
        width: int,
        max_length: int,
        *,
        end_tokens: int | Integers = (),
        length_penalty: float = 0.0,
        decoder: Decoder | Config | None = None,
        prompt: Integers = (),
        seed: int | None = None,
    ) -> None:
        if width < 1 or max_length < 1:
            raise ValueError(f"width and max_length must be 1 or more, not {width}, {max_length}")
        ends, context = token_list(end_tokens, "end_tokens"), token_list(prompt, "prompt")
        options = growable("csx_beam_options")
        options.width, options.max_length = width, max_length
        options.length_penalty = length_penalty
        options.end_tokens, options.end_token_count = pointer("int32_t *", ends), len(ends)
        options.prompt, options.prompt_length = pointer("int32_t *", context), len(context)
        if seed is not None:
            # The struct does not keep this memory alive, so a variable must.
            seed_cell = ffi.new("uint64_t *", checked_seed(seed))
            options.seed = seed_cell
        self._decoder = None if decoder is None else as_decoder(decoder)
        if self._decoder is not None:
            options.decoder = self._decoder._handle
        self._handle = new_handle("beam", lib.csx_beam_new, options)
        self._width = width
        self._live = 1
        self._steps = 0
        # The library changes the search with the GIL released.
        self._lock = threading.Lock()

    def __copy__(self) -> Self:
        """An independent search, from where this one stands."""
        branch = object.__new__(type(self))
        with self._lock:
            handle = new_handle("beam", lib.csx_beam_clone, self._handle)
            vars(branch).update(vars(self), _handle=handle, _lock=threading.Lock())
        return branch

    def __deepcopy__(self, _memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a BeamSearch can be copied, but not pickled")

    @property
    def live(self) -> int:
        """How many rows the next step takes. At 0 the search is over."""
        return self._live

    def step(
        self,
        logits: Logits,
        *,
        vocab: int | None = None,
        mask: Masks | None = None,
        second: Second | None = None,
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Takes a row for each live beam, and returns (parents, tokens) for the new ones.

        New beam i is row `parents[i]` followed by `tokens[i]`. A failure changes nothing.
        """
        batch = Input(logits, vocab=vocab, mask=mask, second=second)
        extensions = np.empty((self._width, 2), np.int32)
        out, live = pointer("csx_extension *", extensions), ffi.new("size_t *")
        with self._lock:
            callbacks = self._decoder._callbacks if self._decoder else ()
            call_with(
                callbacks, lib.csx_beam_step, self._handle, batch.struct, out, self._width, live
            )
            self._live = live[0]
            self._steps += 1
        parents, tokens = extensions[: live[0]].T.copy()
        return parents, tokens

    @property
    def finished(self) -> list[FinishedSequence]:
        """The sequences that have finished so far, best first."""
        with self._lock:
            return [self._read(rank) for rank in range(lib.csx_beam_finished_count(self._handle))]

    def _read(self, rank: int) -> FinishedSequence:
        tokens, length = ffi.new("int32_t[]", self._steps), ffi.new("size_t *")
        log_prob, score = ffi.new("double *"), ffi.new("double *")
        call(
            lib.csx_beam_finished, self._handle, rank, tokens, len(tokens), length, log_prob, score
        )
        return FinishedSequence(ffi.unpack(tokens, length[0]), log_prob[0], score[0])
