"""Keeps a row whose token is already settled from failing the whole batch."""

from __future__ import annotations

import torch

from .._decoder import Decoder
from .._sampler import Sampler
from .._tensors import Row


def excuse(
    logits: torch.Tensor, rows: list[Row], failed: set[int], discarded: set[int]
) -> tuple[torch.Tensor, list[Row]]:
    """The logits and rows to solve again, with a plain decoder for each excused row.

    A failed row is excused if `generate` will discard its token, or has forced one.
    """
    logits, plain = logits.clone(), Decoder()
    # A discarded row needs only to be one that `generate` can draw from.
    logits[sorted(failed & discarded)] = 0
    excused = {index for index in failed if index in discarded or _is_forced(logits[index])}
    return logits, [_with(plain, row) if row.index in excused else row for row in rows]


def _is_forced(row: torch.Tensor) -> bool:
    """Whether Transformers forced the row's token, which it marks with 0 among masked ones."""
    is_masked = row <= torch.finfo(row.dtype).min
    return bool(is_masked.any() and (is_masked | (row == 0)).all())


def _with(decoder: Decoder, row: Row) -> Row:
    sampler = None if row.sampler is None else Sampler(decoder, row.sampler.seed)
    return Row(row.index, decoder, seed=row.seed, step=row.step, sampler=sampler)
