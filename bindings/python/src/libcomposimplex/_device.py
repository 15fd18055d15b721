"""Moves rows of logits between an accelerator and the host, and chooses which tokens to copy.

A row is copied whole, or as a list of candidates: its best tokens, and those whose logits the
decoder edits. A fetch waits for the device once, and nothing else here waits at all. So the rows'
indices and latest tokens may be tensors that only the device has computed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ._decoder import Decoder
from ._input import Totals
from ._needs import Selection

# The library takes a logit this low for a masked one.
_MASKED = -1e30


class Wish(NamedTuple):
    """The decoder and history of one row, which together decide the tokens to fetch."""

    decoder: Decoder
    history: torch.Tensor
    """The latest tokens, on the device. Ids outside the vocabulary are passed over."""


@dataclass(frozen=True)
class Block:
    """Rows that are on the host: whole rows, or lists of candidates whose tokens are `ids`."""

    places: dict[int, int]
    """Where each row is in the block, by its index in the logits."""
    values: torch.Tensor
    second: torch.Tensor | None = None
    ids: NDArray[np.int32] | None = None
    log_totals: NDArray[np.float64] | None = None
    ceilings: NDArray[np.float64] | None = None

    def totals(self, places: list[int]) -> Totals | None:
        if self.ceilings is None:
            return None
        log_total = np.nan if self.log_totals is None else self.log_totals[places]
        return Totals(log_total=log_total, ceiling=self.ceilings[places])


@dataclass(frozen=True)
class Source:
    """Logits on a device, and their second rows on the same one."""

    logits: torch.Tensor
    vocab: int
    second: torch.Tensor | None

    def fetch(
        self,
        indices: torch.Tensor,
        wishes: Sequence[Wish | None],
        wants_metrics: bool,
        *also: torch.Tensor,
    ) -> tuple[list[Block], list[torch.Tensor]]:
        """Copies the rows at `indices` to the host, each as short as its decoder allows.

        A row whose wish is None is left out. The tensors in `also` come back from the same copy.
        """
        whole: list[int] = []
        # Lists that need the same work on the device get it together.
        alike: dict[tuple[bool, bool], dict[int, tuple[Wish, Selection]]] = {}
        for row, wish in enumerate(wishes):
            if wish is None:
                continue
            selection = wish.decoder.selection(self.vocab, len(wish.history), metrics=wants_metrics)
            edited = len(wish.history) + len(wish.decoder.named_tokens)
            # With its id, a candidate takes up to three times the bytes of a logit. So a list that
            # has a third of the vocabulary saves nothing.
            if 3 * (selection.best + edited * selection.needs_edited) >= self.vocab:
                whole.append(row)
            else:
                kind = selection.is_certain, selection.total_temperature is None
                alike.setdefault(kind, {})[row] = wish, selection
        groups: list[_WholeRows | _Lists] = [
            _Lists(self, indices[upload(list(rows), indices)], list(rows.values()))
            for rows in alike.values()
        ]
        if whole:
            groups.append(_WholeRows(self, indices[upload(whole, indices)]))
        wanted = [group.parts for group in groups]
        *found, others = _download(self.logits, *wanted, dict(enumerate(also)))
        blocks = [group.block(parts) for group, parts in zip(groups, found, strict=True)]
        return blocks, list(others.values())

    def fetch_whole(self, indices: list[int]) -> Block:
        rows = _WholeRows(self, upload(indices, self.logits))
        return rows.block(*_download(self.logits, rows.parts))


class _WholeRows:
    """Rows to fetch whole. `parts` has the tensors to copy, and `block` reads the host's copies."""

    def __init__(self, source: Source, indices: torch.Tensor) -> None:
        self.parts = {"indices": indices, "values": source.logits[indices]}
        if source.second is not None:
            self.parts["second"] = source.second[indices]

    def block(self, parts: dict[str, torch.Tensor]) -> Block:
        return Block(_places(parts["indices"]), parts["values"], parts.get("second"))


class _Lists:
    """Rows to fetch as lists of candidates, with the same interface as `_WholeRows`.

    The lists are copied end to end and padded on the host, so that one long history does not
    lengthen every list.
    """

    def __init__(
        self, source: Source, indices: torch.Tensor, rows: list[tuple[Wish, Selection]]
    ) -> None:
        self._vocab, self._selections = source.vocab, [selection for _, selection in rows]
        self.parts = {"indices": indices}
        best = self._select(source.logits[indices, : source.vocab])
        named = [wish.decoder.named_tokens for wish, _ in rows]
        uploaded = torch.split(upload(np.concatenate(named), indices), list(map(len, named)))
        lists = [
            [own, wish.history, tokens] if selection.needs_edited else [own]
            for own, tokens, (wish, selection) in zip(best, uploaded, rows, strict=True)
        ]
        self._counts = [sum(map(len, pieces)) for pieces in lists]
        ids = self.parts["ids"] = torch.cat([each for pieces in lists for each in pieces]).int()
        where = repeat(indices, self._counts), ids.clamp(0, source.vocab - 1).long()
        self.parts["values"] = source.logits[where]
        if source.second is not None:
            self.parts["second"] = source.second[where]

    def _select(self, rows: torch.Tensor) -> torch.Tensor:
        """The ids of each row's best tokens. It adds any totals to `parts`, and may edit `rows`."""
        count = max(selection.best for selection in self._selections)
        if self._selections[0].is_certain:
            return best_tokens(rows, count)
        # The last of these logits is the ceiling on all that are left out. The library refuses a
        # list that this leaves in doubt, so ties need no breaking.
        values, ids = rows.topk(count + 1, dim=1)
        self.parts["ceilings"] = values[:, -1]
        if self._selections[0].total_temperature is not None:
            temperatures = torch.tensor(self._temperatures, dtype=torch.float32, device="cpu")
            is_masked = rows <= max(torch.finfo(rows.dtype).min, _MASKED)
            # In f32, ln of the whole total would round too coarsely. The host adds the peak in f64.
            gaps = rows.float().sub_(values[:, :1])
            gaps /= _send(temperatures[:, None], rows)
            self.parts["sums"] = gaps.exp_().masked_fill_(is_masked, 0).sum(1)
            self.parts["peaks"] = values[:, 0]
        return ids

    @property
    def _temperatures(self) -> NDArray[np.float64]:
        return np.array([selection.total_temperature for selection in self._selections])

    def block(self, parts: dict[str, torch.Tensor]) -> Block:
        is_used = np.arange(max(self._counts)) < np.array(self._counts)[:, np.newaxis]
        ids = np.full(is_used.shape, self._vocab, np.int32)
        ids[is_used] = parts["ids"].numpy()
        for row, selection in zip(ids, self._selections, strict=True):
            if selection.needs_edited:
                _turn_repeats_into_padding(row, self._vocab)

        def padded(values: torch.Tensor) -> torch.Tensor:
            return values.new_zeros(ids.shape).masked_scatter_(torch.from_numpy(is_used), values)

        log_totals = ceilings = None
        if "ceilings" in parts:
            ceilings = parts["ceilings"].double().numpy()
        if "sums" in parts:
            peaks = parts["peaks"].double() / torch.from_numpy(self._temperatures)
            log_totals = (peaks + parts["sums"].double().log()).numpy()
        second = padded(parts["second"]) if "second" in parts else None
        places = _places(parts["indices"])
        return Block(places, padded(parts["values"]), second, ids, log_totals, ceilings)


def write_back(block: Block, indices: list[int], destination: torch.Tensor) -> None:
    """Overwrites those rows of the destination with the block's."""
    places = [block.places[index] for index in indices]
    values = block.values[places]
    if block.ids is None:
        destination[upload(indices, destination)] = _send(values, destination)
        return
    at, slots = np.nonzero((values > -torch.inf).numpy())
    where = np.array(indices)[at], block.ids[places][at, slots]
    _replace_rows(destination, indices, where, values[at, slots])


def leave_only(destination: torch.Tensor, chosen: Sequence[tuple[int, int, float]]) -> None:
    """Each entry is a row's index, the one token that it is left with, and that token's value."""
    if is_on_host(destination):
        for index, token, value in chosen:
            destination[index].fill_(-torch.inf)[token] = value
        return
    indices, tokens, values = zip(*chosen, strict=True)
    kept = torch.tensor(values, dtype=destination.dtype, device="cpu")
    _replace_rows(destination, indices, (indices, tokens), kept)


def _replace_rows(
    into: torch.Tensor, indices: ArrayLike, where: tuple[ArrayLike, ArrayLike], values: torch.Tensor
) -> None:
    """Fills those rows with -inf, but for the values at `where`, which has rows and tokens."""
    into.index_fill_(0, upload(indices, into), -torch.inf)
    into[upload(where[0], into), upload(where[1], into)] = _send(values, into)


def best_tokens(logits: torch.Tensor, count: int) -> torch.Tensor:
    """The ids of each row's `count` best tokens, with ties to the lower id. NaN counts as best."""
    values, ids = logits.topk(count, dim=1)
    last = values[:, -1:]
    # `topk` takes any of the tokens that tie for the last place: put the first ones there instead.
    tied = values == last
    ties_so_far = (logits == last).cumsum(1, dtype=torch.int32)
    first_ties = torch.searchsorted(ties_so_far, tied.cumsum(1, dtype=torch.int32))
    return torch.where(tied, first_ties, ids)


def upload(integers: ArrayLike, beside: torch.Tensor) -> torch.Tensor:
    return _send(torch.from_numpy(np.array(integers, np.int64)), beside)


def _send(tensor: torch.Tensor, beside: torch.Tensor) -> torch.Tensor:
    """Copies a tensor to the device of `beside`, without waiting for that device's queue.

    Metal is the exception. It reads the host's memory only when it reaches the copy, by which time
    that memory may have been freed.
    """
    return tensor.to(beside.device, non_blocking=beside.device.type != "mps")


def repeat(values: torch.Tensor, counts: list[int]) -> torch.Tensor:
    """Repeats each value. Given the output's size, torch need not wait for the device."""
    return values.repeat_interleave(upload(counts, values), output_size=sum(counts))


def is_on_host(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu


def to_host(tensor: torch.Tensor) -> torch.Tensor:
    """Every logit that leaves the device goes through here."""
    return tensor.cpu()


def _download(
    beside: torch.Tensor, *groups: dict[Any, torch.Tensor]
) -> list[dict[Any, torch.Tensor]]:
    """Copies groups of tensors, of any types, to the host in one transfer."""
    parts = [part for group in groups for part in group.values()]
    # Each starts at a multiple of 8 bytes, so that it can be viewed as its own type.
    sizes = [(part.nbytes + 7) // 8 * 8 for part in parts]

    def views(buffer: torch.Tensor) -> list[torch.Tensor]:
        pieces = zip(torch.split(buffer, sizes), parts, strict=True)
        return [piece[: part.nbytes].view(part.dtype).view(part.shape) for piece, part in pieces]

    packed = beside.new_empty(sum(sizes), dtype=torch.uint8)
    for view, part in zip(views(packed), parts, strict=True):
        view.copy_(part)
    found = iter(views(to_host(packed)))
    return [{name: next(found) for name in group} for group in groups]


def _places(indices: torch.Tensor) -> dict[int, int]:
    return {index: place for place, index in enumerate(indices.tolist())}


def _turn_repeats_into_padding(ids: NDArray[np.int32], vocab: int) -> None:
    """Replaces each repeated id, and each id outside the vocabulary, with the padding id `vocab`."""
    is_first = np.zeros(len(ids), np.bool_)
    is_first[np.unique(ids, return_index=True)[1]] = True
    ids[~is_first | (ids < 0) | (ids > vocab)] = vocab
