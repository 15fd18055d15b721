"""Takes each sequence's history from `input_ids`, without the tokens that the model cannot see."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._arrays import as_numpy
from .._decoder import Decoder
from .._placeholders import as_history, real_tokens


def histories(
    input_ids: torch.Tensor,
    mask: NDArray[Any] | None,
    prompt_width: int,
    decoder: Decoder,
    vocab: int,
) -> list[tuple[NDArray[Any], int]]:
    """The latest tokens of each row that the decoder reads, and how many of them are prompt."""
    window = decoder.needs(vocab).history
    start = max(0, input_ids.shape[1] - window)
    ids = as_numpy(input_ids[:, start:])
    is_masked = mask is not None and not mask[:, start:].all()
    if start and (is_masked or len(real_tokens(ids.ravel(), vocab)) < ids.size):
        # For each token that does not count, the window reaches one further back.
        start, ids = 0, as_numpy(input_ids)
    found = []
    for row, seen in zip(ids, unmasked(ids, None if mask is None else mask[:, start:])):
        history = as_history(seen, decoder, vocab)[-window:]
        output = as_history(row[max(0, prompt_width - start) :], decoder, vocab)
        found.append((history, max(0, len(history) - len(output))))
    return found


def unmasked(ids: NDArray[Any], mask: NDArray[Any] | None) -> list[NDArray[Any]]:
    """Each row without its padding. The mask has a row for each prompt, and may be narrower."""
    if mask is None:
        return list(ids)
    copies, spare = divmod(len(ids), len(mask))
    if spare:
        raise ValueError(f"attention_mask has {len(mask)} rows for {len(ids)} sequences")
    is_seen = np.ones(ids.shape, np.bool_)
    is_seen[:, : mask.shape[1]] = mask[:, : ids.shape[1]].repeat(copies, axis=0)
    return [row[seen] for row, seen in zip(ids, is_seen, strict=True)]
