"""Solves the rows of a torch tensor on any device, for the processors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ._batch import run
from ._decoder import Decoder
from ._errors import RowError
from ._native import ffi, growable, lib
from ._results import METRICS
from ._sampler import Sampler

NO_TOKENS: NDArray[np.int32] = np.empty(0, np.int32)


def __getattr__(name: str) -> type:
    if name == "Plan":  # Release 1.0's pickles of a processor hold their decoder in one.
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
    """With a seed the library draws, and the row is left with that one token, at its ln q."""
    step: int = 0
    prompt_length: int | None = None
    """How many of the history's first tokens are prompt. Needed if a penalty skips those."""
    sampler: Sampler | None = field(default=None, kw_only=True)
    """One made from `decoder`. It draws, with its own history, seed and step."""
    extra_ids: int = field(default=0, kw_only=True)
    """How many ids past the vocabulary the history, or the sampler's, uses for placeholders."""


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
    candidates: NDArray[Any] | None = field(default=None, kw_only=True)
    """The token id of each logit, if the rows are lists of candidates, which are on the host."""
    advance: bool = field(default=False, kw_only=True)
    """Whether each sampler accepts its token."""
    wants_distributions: bool = field(default=False, kw_only=True)

    failures: list[tuple[list[int], RowError]] = field(default_factory=list, init=False)
    """Each error, with the indices of the rows that it is about."""
    metrics: dict[int, list[float]] = field(default_factory=dict, init=False)
    """By row index, in the order of `METRICS`."""
    tokens: dict[int, int] = field(default_factory=dict, init=False)
    """By row index, where the library chose."""
    distributions: dict[int, Distribution] = field(default_factory=dict, init=False)
    """By row index. Each is whole, even if its row is left with one token."""

    def solve(self, rows: Sequence[Row]) -> None:
        """The rows are in ascending order."""
        # One call of the library has one vocabulary, and takes either samplers or decoders.
        calls: dict[tuple[bool, int], list[Row]] = {}
        for row in rows:
            calls.setdefault((row.sampler is None, row.extra_ids), []).append(row)
        for alike in calls.values():
            self._solve_alike(alike)

    def _solve_alike(self, rows: Sequence[Row]) -> None:
        if self.candidates is not None or is_on_host(self.logits):
            self._solve_whole(rows)
            return
        narrow: list[Row] = []
        whole: list[Row] = []
        for row in rows:
            # A candidate takes three times the bytes of a logit, with its 64-bit id.
            (narrow if 3 * self._reach(row) < self.vocab else whole).append(row)
        self._solve_candidates(narrow)
        self._solve_whole(whole)

    @property
    def _destination(self) -> torch.Tensor:
        return self.logits if self.out is None else self.out

    def _reach(self, row: Row) -> int:
        """Each token with a bias or a penalty may fall, and let one more in."""
        needs = row.decoder.needs(self.vocab)
        edits = len(row.decoder.named_tokens) + min(len(self._history(row)), self.vocab)
        return edits + (needs.best_tokens_for_metrics if self.wants_metrics else needs.best_tokens)

    def _history(self, row: Row) -> NDArray[Any]:
        window = row.decoder.needs(self.vocab).history
        if row.sampler is None or not window:
            return row.history
        return np.array(row.sampler._tokens[-window:], np.int32)

    def _is_decided(self, row: Row) -> bool:
        draws = row.seed is not None or row.sampler is not None
        return draws or row.decoder.needs(self.vocab).choice

    def _solve_whole(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        selection = _selection(rows)
        ids = None if self.candidates is None else self.candidates[selection]
        block = self.logits[selection]
        is_here = ids is not None or is_on_host(block)
        if is_here and isinstance(selection, slice):
            self._run(rows, block, self._destination[selection], ids)
            return
        block = block if is_here else to_host(block)
        solved = self._run(rows, block, block, ids)
        if not solved.all():
            selection = [row.index for row, ok in zip(rows, solved, strict=True) if ok]
            block = block[torch.from_numpy(solved)]
        self._destination[selection] = block.to(self.logits.device)

    def _solve_candidates(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        device = self.logits.device
        block = self.logits[_selection(rows), : self.vocab]
        best = best_tokens(block, max(self._reach(row) for row in rows))
        # Tokens with a bias or a penalty may rise from anywhere, so they all come too.
        edited = [np.union1d(row.decoder.named_tokens, self._history(row)) for row in rows]
        extra = np.zeros((len(rows), max(map(len, edited))), np.int64)
        for slots, tokens in zip(extra, edited, strict=True):
            # An id outside the vocabulary must not reach `gather`. The library will report it.
            slots[: len(tokens)] = tokens.clip(0, self.vocab - 1)
        wanted = torch.cat([best, torch.from_numpy(extra).to(device)], dim=1)
        values, ids = to_host(block.gather(1, wanted)), to_host(wanted).numpy()
        if extra.size:
            _turn_repeats_into_padding(ids, self.vocab)

        solved = self._run(rows, values, values, ids)
        indices = np.array([row.index for row in rows])
        self._destination.index_fill_(0, torch.from_numpy(indices[solved]).to(device), -torch.inf)
        at, slots = np.nonzero((values > -torch.inf).numpy() & solved[:, np.newaxis])
        places = torch.from_numpy(np.stack([indices[at], ids[at, slots]])).to(device)
        self._destination[places[0], places[1]] = values[at, slots].to(device)

    def _run(
        self, rows: Sequence[Row], values: torch.Tensor, out: torch.Tensor, ids: NDArray[Any] | None
    ) -> NDArray[np.bool_]:
        """Solves a block on the host, and says which of its rows succeeded."""
        decided = list(map(self._is_decided, rows))
        vocab = self.vocab + rows[0].extra_ids
        if vocab > self.vocab:
            # The placeholders are masked by being left out of a list of candidates.
            ids = np.broadcast_to(np.arange(values.shape[1]), values.shape) if ids is None else ids
            ids = np.where(ids < self.vocab, ids, vocab)
        try:
            results = run(
                **self._settings(rows, any(decided)),
                logits=values,
                vocab=vocab,
                candidates=ids,
                out=None if all(decided) and not self.wants_distributions else out,
                token=any(decided),
                metrics=self.wants_metrics,
                backend=self.backend,
                threads=self.threads,
                row_labels=[row.index for row in rows],
            )
        except RowError as error:
            results = error.results
            failed = np.flatnonzero(results.status).tolist()
            self.failures.append(([rows[at].index for at in failed], error))

        solved: NDArray[np.bool_] = results.status == 0
        if self.wants_distributions:
            for at in np.flatnonzero(solved).tolist():
                listed = None if ids is None else ids[at]
                self.distributions[rows[at].index] = _distribution(out[at], listed)
        for at in np.flatnonzero(solved & decided).tolist():
            token = self.tokens[rows[at].index] = int(results.token[at])
            out[at] = -torch.inf
            place = token if ids is None else (ids[at] == token).argmax()
            out[at, place] = float(results.log_prob[at])
        if self.wants_metrics:
            table = np.stack([results.metrics[name] for name in METRICS], axis=1).tolist()
            self.metrics.update((r.index, m) for r, m, ok in zip(rows, table, solved) if ok)
        return solved

    def _prompt_lengths(self, rows: Sequence[Row]) -> list[int] | None:
        """None unless each row that needs one has one, so that the library names the omission."""
        lengths = [row.prompt_length for row in rows if row.decoder.needs(self.vocab).prompt_length]
        if not lengths or None in lengths:
            return None
        return [row.prompt_length or 0 for row in rows]

    def _settings(self, rows: Sequence[Row], decides: bool) -> dict[str, Any]:
        """The arguments of `run` that say how each row is decoded."""
        if rows[0].sampler is not None:
            return {"decoders": [row.sampler for row in rows], "advance": self.advance}
        settings: dict[str, Any] = {"decoders": [row.decoder for row in rows]}
        if any(row.decoder.needs(self.vocab).history for row in rows):
            settings["history"] = [row.history for row in rows]
            settings["prompt_length"] = self._prompt_lengths(rows)
        if decides:
            settings["seed"] = [row.seed or 0 for row in rows]
        settings["step"] = [row.step for row in rows]
        return settings


def try_plain_solve(decoder: Decoder, logits: torch.Tensor, vocab: int, out: torch.Tensor) -> bool:
    """Writes ln q of contiguous logits to a new tensor like them. If it cannot, use a `Solver`.

    A model's step leaves the caches cold, and `run`'s own checks then add a tenth to the call.
    """
    if logits.dtype != torch.float32 or decoder._callbacks or not is_on_host(logits):
        return False
    batch, settings, output = map(growable, ("csx_input", "csx_settings", "csx_output"))
    batch.logits, batch.vocab = ffi.cast("void *", logits.data_ptr()), vocab
    batch.rows, batch.width = logits.shape
    settings.decoder = decoder._handle
    output.destination = ffi.cast("void *", out.data_ptr())
    return bool(lib.csx_batch_run(batch, settings, output, ffi.NULL) == lib.CSX_OK)


def is_on_host(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu


def to_host(tensor: torch.Tensor) -> torch.Tensor:
    """Every logit that leaves the device goes through here."""
    return tensor.cpu().contiguous()


def best_tokens(logits: torch.Tensor, count: int) -> torch.Tensor:
    """The ids of each row's `count` best tokens, with ties to the lower id. NaN counts as best."""
    values, ids = logits.topk(count, dim=1)
    last = values[:, -1:]
    # `topk` takes any of the tokens that tie for the last place: put the first ones there instead.
    tied = values == last
    ties_so_far = (logits == last).cumsum(1, dtype=torch.int32)
    first_ties = torch.searchsorted(ties_so_far, tied.cumsum(1, dtype=torch.int32))
    return torch.where(tied, first_ties, ids)


def _distribution(log_q: torch.Tensor, ids: NDArray[Any] | None) -> Distribution:
    values = log_q.float().numpy()
    places = np.flatnonzero(values > -np.inf)
    tokens = places if ids is None else ids[places]
    order = tokens.argsort(kind="stable")
    return Distribution(tokens[order].astype(np.int32), values[places[order]])


def _selection(rows: Sequence[Row]) -> slice | list[int]:
    """A slice if the rows are neighbours, since that indexes without a copy."""
    first, last = rows[0].index, rows[-1].index
    return slice(first, last + 1) if last - first + 1 == len(rows) else [r.index for r in rows]


def _turn_repeats_into_padding(ids: NDArray[Any], vocab: int) -> None:
    for row in ids:
        repeated = np.ones(len(row), np.bool_)
        repeated[np.unique(row, return_index=True)[1]] = False
        row[repeated] = vocab
