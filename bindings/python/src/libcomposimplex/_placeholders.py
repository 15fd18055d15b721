"""Makes a history from a host's ids, which may hold placeholders.

A placeholder is an id outside the vocabulary, such as one that stands for part of an image. The
library refuses those in a history.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._decoder import Decoder

# The config keys that depend on the order of the history. A resolved config has each only while it
# is switched on.
_KEYS_THAT_READ_ORDER = {
    "dry",
    "no_repeat_ngram",
    "sequence_bias",
    "banned_sequences",
    "min_length",
}


def real_tokens(ids: NDArray[Any], vocab: int) -> NDArray[Any]:
    """The ids without the placeholders."""
    return ids[(ids >= 0) & (ids < vocab)] if len(ids) else ids


def as_history(ids: NDArray[Any], decoder: Decoder, vocab: int) -> NDArray[Any]:
    """The ids as the decoder must see them.

    Leaving a placeholder out would make neighbours of the tokens around it. So if the decoder reads
    the order, the placeholders get the ids from `vocab` on, and their row must be solved as one of
    a vocabulary that is larger by `extra_ids`, in which they are masked. Mirostat 1 and the dynamic
    temperature can count those ids too, which moves ln(vocab) by two parts in a million at 49,152.
    """
    real = real_tokens(ids, vocab)
    if len(real) == len(ids) or not _reads_order(decoder):
        return real
    is_placeholder, history = (ids < 0) | (ids >= vocab), ids.copy()
    history[is_placeholder] = vocab + np.unique(ids[is_placeholder], return_inverse=True)[1]
    return history


def extra_ids(history: NDArray[Any], vocab: int) -> int:
    """How far past the vocabulary the result of `as_history` goes."""
    return max(0, int(history.max()) + 1 - vocab) if len(history) else 0


@functools.lru_cache(maxsize=256)
def _reads_order(decoder: Decoder) -> bool:
    return not _KEYS_THAT_READ_ORDER.isdisjoint(decoder.config)
