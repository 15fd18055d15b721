"""Brings a step's rows to the host with one wait for the device, and takes them back with none.

Which rows a request has, and its latest tokens, are known only on the device. So the candidates are
chosen there as well, and everything crosses in one copy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from .. import _tensors
from .._decoder import Decoder

PADDING = -1


@dataclass(frozen=True)
class Layout:
    """The rows that may need solving, in the batch's order. The tensors are on the device."""

    indices: torch.Tensor
    """Each one's place in the logits."""
    steps: torch.Tensor
    """Which generated token each is for. A row with a negative step is left alone."""
    tokens: torch.Tensor
    """The end of each one's sequence, one after another. One that is too short starts with `PADDING`."""
    lengths: list[int]
    """How many of those are each row's."""


class Block:
    """Rows on the host: whole, or as the logits of `ids`. `places` has each one's index in it."""

    def __init__(
        self, places: dict[int, int], values: torch.Tensor, ids: NDArray[Any] | None = None
    ) -> None:
        self.places, self.values, self.ids = places, values, ids

    def leave_only(self, row: int, token: int) -> None:
        place = self.places[row]
        self.values[place] = -torch.inf
        if self.ids is None:
            self.values[place, token] = 0
        else:
            self.values[place, 0], self.ids[place, 0] = 0, token


class Transfer:
    """A `Layout` on the host, with its logits. Rows are numbered as in the layout."""

    def __init__(
        self,
        logits: torch.Tensor,
        vocab: int,
        layout: Layout,
        decoders: Sequence[Decoder | None],
        wants_metrics: bool,
    ) -> None:
        self._logits, self._vocab, self._lengths = logits, vocab, layout.lengths
        described = [layout.indices, layout.steps, layout.tokens]
        if _tensors.is_on_host(logits):
            self._read(*described)
            self.blocks = [Block(dict(enumerate(self._indices)), logits)]
            return

        reach = [self._reach(*row, wants_metrics) for row in zip(decoders, layout.lengths)]
        # A candidate takes twice the bytes of a logit, and the edited tokens come besides.
        narrow = [row for row, count in enumerate(reach) if 3 * count < vocab]
        whole = [row for row, count in enumerate(reach) if 3 * count >= vocab]
        block = logits[layout.indices[upload(narrow, logits)], :vocab]
        best = _tensors.best_tokens(block, max((reach[row] for row in narrow), default=1))
        # A token with a bias or a penalty may rise from anywhere, so those all come too.
        named = [_tensors.NO_TOKENS if each is None else each.named_tokens for each in decoders]
        parts = [
            *described,
            logits[layout.indices[upload(whole, logits)]],
            best,
            block.gather(1, best),
            self._gather(layout, layout.tokens, layout.lengths),
            self._gather(layout, upload(np.concatenate(named), logits), [len(n) for n in named]),
        ]
        *described, rows, best, best_values, seen_values, named_values = _download(parts)
        self._read(*described)
        seen = _split(seen_values.numpy(), layout.lengths)
        biased = _split(named_values.numpy(), [len(tokens) for tokens in named])
        lists = [
            (np.r_[ids, self.tokens[row], named[row]], np.r_[values, seen[row], biased[row]])
            for row, ids, values in zip(narrow, best.numpy(), best_values.numpy())
        ]
        self.blocks = [
            Block(_numbered(whole), rows),
            Block(_numbered(narrow), *self._candidates(lists)),
        ]

    def write_back(self, block: Block, rows: Sequence[int]) -> None:
        logits = self._logits
        if block.values is logits or not rows:
            return
        places, indices = [block.places[row] for row in rows], np.array(self._indices)[rows]
        values = block.values[places].to(logits.dtype)
        if block.ids is None:
            logits[upload(indices, logits)] = values.to(logits.device, non_blocking=True)
            return
        at, slots = np.nonzero((values > -torch.inf).numpy())
        logits.index_fill_(0, upload(indices, logits), -torch.inf)
        where = upload(indices[at], logits), upload(block.ids[places][at, slots], logits)
        logits[where] = values[at, slots].to(logits.device, non_blocking=True)

    def _read(self, indices: torch.Tensor, steps: torch.Tensor, tokens: torch.Tensor) -> None:
        self._indices: list[int] = indices.tolist()
        self.steps: list[int] = steps.tolist()
        self.tokens = _split(tokens.numpy(), self._lengths)

    def _reach(self, decoder: Decoder | None, length: int, wants_metrics: bool) -> int:
        """Each token with a bias or a penalty may fall, and let one more in."""
        if decoder is None:
            return 1
        needs = decoder.needs(self._vocab)
        best = needs.best_tokens_for_metrics if wants_metrics else needs.best_tokens
        return best + len(decoder.named_tokens) + min(length, needs.history)

    def _gather(self, layout: Layout, tokens: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        rows = repeat(layout.indices, lengths)
        return self._logits[rows, tokens.clamp(0, self._vocab - 1)]

    def _candidates(
        self, lists: list[tuple[NDArray[Any], NDArray[Any]]]
    ) -> tuple[torch.Tensor, NDArray[Any]]:
        """Takes each row's ids and logits, with repeats and padding."""
        kept = []
        for ids, values in lists:
            first = np.unique(ids, return_index=True)[1]
            first = first[(ids[first] >= 0) & (ids[first] < self._vocab)]
            kept.append((ids[first], values[first]))
        shape = len(kept), max((len(ids) for ids, _ in kept), default=0)
        all_ids = np.full(shape, self._vocab, np.int32)
        all_values = np.full(shape, -np.inf, np.float32)
        for row, (ids, values) in enumerate(kept):
            all_ids[row, : len(ids)], all_values[row, : len(ids)] = ids, values
        return torch.from_numpy(all_values), all_ids


def upload(integers: ArrayLike, beside: torch.Tensor) -> torch.Tensor:
    """A blocking copy would wait for all that the device has queued."""
    return torch.from_numpy(np.array(integers, np.int64)).to(beside.device, non_blocking=True)


def repeat(values: torch.Tensor, counts: list[int]) -> torch.Tensor:
    """Without the size, torch would wait for the device to learn it."""
    return values.repeat_interleave(upload(counts, values), output_size=sum(counts))


def _download(parts: list[torch.Tensor]) -> list[torch.Tensor]:
    """Each comes back as f32 or i32."""
    typed = [part.float() if part.is_floating_point() else part.int() for part in parts]
    words = _tensors.to_host(torch.cat([part.flatten().view(torch.int32) for part in typed]))
    pieces = torch.split(words, [part.numel() for part in typed])
    return [piece.view(part.dtype).view(part.shape) for piece, part in zip(pieces, typed)]


def _split(values: NDArray[Any], lengths: list[int]) -> list[NDArray[Any]]:
    return np.split(values, np.cumsum(lengths[:-1], dtype=np.int64))


def _numbered(rows: list[int]) -> dict[int, int]:
    return {row: place for place, row in enumerate(rows)}
