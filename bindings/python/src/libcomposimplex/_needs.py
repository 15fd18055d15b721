"""What a host must know about a decoder."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from ._calls import call
from ._native import CData, growable, lib
from ._results import BACKEND_NAMES


@dataclass(frozen=True)
class Needs:
    """What a decoder reads, and what it asks of its host."""

    history: int
    """How many of the latest tokens it reads. `sys.maxsize` is all."""
    best_tokens: int
    """q depends only on this many of the best tokens, after the biases and penalties."""
    best_tokens_for_metrics: int
    """The same, if metrics are wanted."""
    work: int
    """A bound on one row's work, in tokens visited."""
    seed: bool
    """Whether the token depends on the seed."""
    choice: bool
    """Whether the host must take the decoder's token, which is q's mode, and not draw from q."""
    sampler: bool
    """Whether it keeps state, and so works only through a `Sampler`."""
    prompt_length: bool
    """Whether a penalty skips the prompt, so that a history must say where that ends."""
    backend: str
    """The config's: "auto", "cpu" or "gpu"."""
    threads: int
    """The config's. 0 is all cores."""


def read_needs(decoder: CData, vocab: int) -> Needs:
    needs = growable("csx_needs")
    call(lib.csx_decoder_needs, decoder, vocab, needs)
    return Needs(
        history=min(needs.history, sys.maxsize),
        best_tokens=needs.best_tokens,
        best_tokens_for_metrics=needs.best_tokens_for_metrics,
        work=needs.work,
        seed=bool(needs.flags & lib.CSX_NEEDS_SEED),
        choice=bool(needs.flags & lib.CSX_NEEDS_CHOICE),
        sampler=bool(needs.flags & lib.CSX_NEEDS_SAMPLER),
        prompt_length=bool(needs.flags & lib.CSX_NEEDS_PROMPT_LENGTH),
        backend=BACKEND_NAMES[needs.backend],
        threads=needs.threads,
    )
