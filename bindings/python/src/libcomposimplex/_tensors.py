"""Solves the rows of a torch tensor on any device, for the processors."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from . import _device
from ._batch import run
from ._decoder import Decoder
from ._device import Block, Source, Wish
from ._errors import RowError
from ._input import Candidates
from ._native import ffi, growable, lib
from ._results import METRICS, Results
from ._sampler import Sampler

NO_TOKENS: NDArray[np.int32] = np.empty(0, np.int32)


def __getattr__(name: str) -> type:
    # Release 1.0's pickles of a processor name this class, and hold their decoder in it.
    if name == "Plan":
        return SimpleNamespace
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class Distribution(NamedTuple):
    """One row's q."""

    tokens: NDArray[np.int32]
    """The support: the ids of the tokens with mass, in ascending order."""
    log_q: NDArray[np.float32]
    """Each one's ln q."""


@dataclass(frozen=True)
class Row:
    index: int
    decoder: Decoder
    history: NDArray[Any] = field(default_factory=lambda: NO_TOKENS)
    seed: int | None = None
    """With a seed the library draws, and masks all but the drawn token, which gets its ln q."""
    step: int = 0
    prompt_length: int | None = None
    """How many of the history's first tokens are prompt. Needed if a penalty skips those."""
    sampler: Sampler | None = field(default=None, kw_only=True)
    """A sampler of `decoder`. If given, it draws, with its own history, seed and step."""
    extra_ids: int = field(default=0, kw_only=True)
    """How many ids past the vocabulary stand for placeholders in the history: see `as_history`."""
    scale: float = field(default=1.0, kw_only=True)
    """What ln q is multiplied by, for a host that is about to divide it by a temperature."""


@dataclass
class Solver:
    """Overwrites rows of `logits`, or of `out`, with ln q. A row that fails stays as it was."""

    logits: torch.Tensor
    vocab: int
    wants_metrics: bool = False
    backend: Literal["cpu"] | None = None
    threads: int | None = None
    out: torch.Tensor | None = field(default=None, kw_only=True)
    """A tensor like `logits`, which are then only read."""
    second: torch.Tensor | None = field(default=None, kw_only=True)
    """A second row for each row of `logits`, of any type and on any device."""
    wants_log_prob: bool = field(default=True, kw_only=True)
    """Whether a token that the library chooses is left at its ln q. If not, it is left at 0."""
    wants_distributions: bool = field(default=False, kw_only=True)

    failures: list[tuple[list[int], RowError]] = field(default_factory=list, init=False)
    """Each error, with the indices of the rows that it is about."""
    metrics: dict[int, list[float]] = field(default_factory=dict, init=False)
    """Each row's metrics in the order of `METRICS`, by row index."""
    tokens: dict[int, int] = field(default_factory=dict, init=False)
    """The token of each row for which the library chose one, by row index."""
    distributions: dict[int, Distribution] = field(default_factory=dict, init=False)
    """Each row's whole q, by row index, even where the library chose the token."""
    _fetched: list[Block] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.second is not None:
            self.second = self.second[:, : self.vocab].to(self.logits.device)
        self._source = Source(self.logits, self.vocab, self.second)
        self._destination = self.logits if self.out is None else self.out

    def fetch_ahead(
        self, indices: torch.Tensor, wishes: Sequence[Wish | None], *also: torch.Tensor
    ) -> Sequence[torch.Tensor]:
        """Fetches the rows for `solve`, for a host that has their indices only on the device.

        It returns the tensors in `also` on the CPU, from the same transfer.
        """
        if _device.is_on_host(self.logits):
            return also
        self._fetched, found = self._source.fetch(indices, wishes, self.wants_metrics, *also)
        return found

    def solve(self, rows: Sequence[Row]) -> None:
        """Solves the rows and records any `failures`. Each row's sampler accepts its token."""
        if _device.is_on_host(self.logits):
            places = {row.index: row.index for row in rows}
            self.failures += self._solve_in(Block(places, self.logits, self.second), rows)
            return
        # A row that fails as a list of candidates is solved again whole, since the list may have
        # been too short.
        again: set[int] = set()
        for block in self._fetch(rows) if self._fetched is None else self._fetched:
            failures = self._solve_in(block, rows)
            if block.ids is None:
                self.failures += failures
            else:
                again.update(index for indices, _ in failures for index in indices)
        if again:
            self.failures += self._solve_in(self._source.fetch_whole(sorted(again)), rows)

    def _fetch(self, rows: Sequence[Row]) -> list[Block]:
        if not rows:
            return []
        histories = [
            row.sampler.latest(row.decoder.needs(self.vocab).history)
            if row.sampler
            else row.history
            for row in rows
        ]
        tokens = _device.upload(np.concatenate(histories), self.logits)
        pieces = torch.split(tokens, [len(history) for history in histories])
        wishes = [Wish(row.decoder, piece) for row, piece in zip(rows, pieces, strict=True)]
        indices = _device.upload([row.index for row in rows], self.logits)
        return self._source.fetch(indices, wishes, self.wants_metrics)[0]

    def _solve_in(self, block: Block, rows: Sequence[Row]) -> list[tuple[list[int], RowError]]:
        """Solves those of the rows that the block has, and returns the failures."""
        # One call of the library has one vocabulary, takes either samplers or decoders, and writes
        # the distributions of all its rows or of none.
        calls: dict[tuple[int, bool, bool], list[Row]] = {}
        for row in rows:
            if row.index in block.places:
                kind = row.extra_ids, row.sampler is None, self._is_decided(row)
                calls.setdefault(kind, []).append(row)
        failures = [self._solve_alike(block, alike) for alike in calls.values()]
        return [failure for failure in failures if failure]

    def _is_decided(self, row: Row) -> bool:
        draws = row.seed is not None or row.sampler is not None
        return draws or row.decoder.needs(self.vocab).choice

    def _solve_alike(self, block: Block, rows: list[Row]) -> tuple[list[int], RowError] | None:
        indices, is_decided = [row.index for row in rows], self._is_decided(rows[0])
        places = [block.places[index] for index in indices]
        values = out = _take(block.values, places)
        is_copy = block.values is not self.logits
        if not is_copy and self.out is not None:
            if isinstance(values, list):
                # The library writes to a destination only at one stride.
                copy = Block(dict(zip(indices, range(len(rows)))), self.logits[indices])
                second = None if self.second is None else self.second[indices]
                return self._solve_alike(replace(copy, second=second), rows)
            out = _take(self.out, places)

        arguments = self._input(block, places, rows[0].extra_ids) | self._settings(rows)
        failure = None
        try:
            results = run(
                **arguments,
                logits=values,
                out=out if self.wants_distributions or not is_decided else None,
                token=is_decided,
                log_prob=self.wants_log_prob,
                metrics=self.wants_metrics,
                backend=self.backend,
                threads=self.threads,
                row_labels=np.array(indices, np.uintp),
            )
        except RowError as error:
            results = error.results
            failed = [indices[at] for at in np.flatnonzero(results.status)]
            # The library numbers the rows of this call, which the host knows by their indices.
            error.args = (re.sub(r"^row \d+", f"row {failed[0]}", str(error)),)
            failure = failed, error

        solved = {at: rows[at] for at in np.flatnonzero(results.status == 0).tolist()}
        self._record(solved, results, out, arguments["candidates"])
        if solved and is_decided:
            self._leave_tokens(solved, results)
        elif solved:
            for at, row in solved.items():
                if row.scale != 1:
                    out[at].mul_(row.scale)
            if is_copy:
                _device.write_back(block, [row.index for row in solved.values()], self._destination)
        return failure

    def _input(self, block: Block, places: list[int], extra_ids: int) -> dict[str, Any]:
        """The arguments of `run` that say what the rows hold."""
        ids: Any = None if block.ids is None else block.ids[places]
        vocab = self.vocab + extra_ids
        if extra_ids:
            # The placeholders are masked by being left out of a list of candidates.
            shape = len(places), block.values.shape[1]
            ids = np.broadcast_to(np.arange(shape[1]), shape) if ids is None else ids
            ids = np.where(ids < self.vocab, ids, vocab)
        second: Any = None if block.second is None else _take(block.second, places)
        if block.second is not None and ids is not None:
            second = Candidates(second, ids[:, : block.second.shape[1]])
        return {"vocab": vocab, "candidates": ids, "totals": block.totals(places), "second": second}

    def _settings(self, rows: Sequence[Row]) -> dict[str, Any]:
        """The arguments of `run` that say how each row is decoded."""
        if rows[0].sampler is not None:
            return {"decoders": [row.sampler for row in rows], "advance": True}
        settings: dict[str, Any] = {
            "decoders": [row.decoder for row in rows],
            "seed": np.array([row.seed or 0 for row in rows], np.uint64),
            "step": np.array([row.step for row in rows], np.uint64),
        }
        if any(row.decoder.needs(self.vocab).history for row in rows):
            settings["history"] = [row.history for row in rows]
            settings["prompt_length"] = self._prompt_lengths(rows)
        return settings

    def _prompt_lengths(self, rows: Sequence[Row]) -> list[int] | None:
        """The rows' prompt lengths. None if a needed one is missing, which the library reports."""
        lengths = [row.prompt_length for row in rows if row.decoder.needs(self.vocab).prompt_length]
        if not lengths or None in lengths:
            return None
        return [row.prompt_length or 0 for row in rows]

    def _record(
        self, solved: dict[int, Row], results: Results, log_q: Any, ids: NDArray[Any] | None
    ) -> None:
        """Keeps the distributions and metrics. `solved` has each row by its place in the call."""
        if self.wants_distributions:
            for at, row in solved.items():
                listed = None if ids is None else ids[at]
                self.distributions[row.index] = _distribution(log_q[at], listed)
        if self.wants_metrics:
            table = np.stack([results.metrics[name] for name in METRICS], axis=1).tolist()
            self.metrics.update((row.index, table[at]) for at, row in solved.items())

    def _leave_tokens(self, solved: dict[int, Row], results: Results) -> None:
        tokens, log_q = results.token.tolist(), results.log_prob.tolist()
        chosen = [
            (row.index, tokens[at], log_q[at] * row.scale if self.wants_log_prob else 0.0)
            for at, row in solved.items()
        ]
        self.tokens.update((index, token) for index, token, _ in chosen)
        _device.leave_only(self._destination, chosen)


def try_plain_solve(decoder: Decoder, logits: torch.Tensor, vocab: int, out: torch.Tensor) -> bool:
    """A shortcut that writes ln q of contiguous logits to `out`. After False, use a `Solver`.

    It skips the checks in `run`, which add a tenth to the call when a model's step has left the
    CPU's caches cold.
    """
    if logits.dtype != torch.float32 or decoder._callbacks or not _device.is_on_host(logits):
        return False
    batch, settings, output = map(growable, ("csx_input", "csx_settings", "csx_output"))
    batch.logits, batch.vocab = ffi.cast("void *", logits.data_ptr()), vocab
    batch.rows, batch.width = logits.shape
    settings.decoder = decoder._handle
    output.destination = ffi.cast("void *", out.data_ptr())
    return bool(lib.csx_batch_run(batch, settings, output, ffi.NULL) == lib.CSX_OK)


def _distribution(log_q: torch.Tensor, ids: NDArray[Any] | None) -> Distribution:
    values = log_q.float().numpy()
    places = np.flatnonzero(values > -np.inf)
    tokens = places if ids is None else ids[places]
    order = tokens.argsort(kind="stable")
    return Distribution(tokens[order].astype(np.int32), values[places[order]])


def _take(rows: torch.Tensor, places: list[int]) -> torch.Tensor | list[torch.Tensor]:
    """The rows at `places`, with no copy: one slice if they are consecutive, and else a list."""
    if places == list(range(places[0], places[0] + len(places))):
        return rows[places[0] : places[-1] + 1]
    return [rows[place] for place in places]
