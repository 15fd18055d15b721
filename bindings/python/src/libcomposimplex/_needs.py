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
    """As `best_tokens`, for a call that also wants the metrics."""
    work: int
    """A bound on one row's time, for a server's cap."""
    seed: bool
    """Whether the token depends on the seed."""
    choice: bool
    """Whether the host must take the decoder's token, and not draw from q itself.

    With `seed` that token is a draw from q, as under `chooser: gumbel`. Without, it is q's mode.
    """
    sampler: bool
    """Whether it keeps state, and so works only through a `Sampler`."""
    prompt_length: bool
    """Whether it reads where the prompt ends, so that a history must say."""
    backend: str
    """The config's backend: "auto", "cpu" or "gpu"."""
    threads: int
    """The config's limit on threads. 0 is all cores."""
    second_row: bool = False
    """Whether each row must come with a second one."""


@dataclass(frozen=True)
class Selection:
    """The tokens to fetch from a device in place of a whole row."""

    best: int
    """How many of the highest logits. The vocabulary's size means the whole row."""
    needs_edited: bool
    """Whether the latest `Needs.history` tokens and the `named_tokens` must come too."""
    is_certain: bool
    """Whether such a list always gives the row's q, if ties for its last place go to lower ids.

    If not, it needs `Totals` with a ceiling, and its row may fail with `Status.LIST_TOO_SHORT`.
    """
    total_temperature: float | None
    """The temperature of `Totals.log_total`, if that is needed."""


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
        second_row=bool(needs.flags & lib.CSX_NEEDS_SECOND_ROW),
    )


def read_selection(decoder: CData, vocab: int, history_length: int, metrics: bool) -> Selection:
    selection, wanted = growable("csx_selection"), lib.CSX_WANT_METRICS if metrics else 0
    call(lib.csx_decoder_selection, decoder, vocab, history_length, wanted, selection)
    return Selection(
        best=selection.best,
        needs_edited=bool(selection.flags & lib.CSX_SELECTION_NEEDS_EDITED),
        is_certain=bool(selection.flags & lib.CSX_SELECTION_CERTAIN),
        total_temperature=selection.total_temperature or None,
    )
