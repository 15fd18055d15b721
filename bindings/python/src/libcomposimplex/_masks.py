"""Reads a mask: a flag for each token, or flags packed into 32-bit words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, as_numpy


def mask_words(mask: Array, rows: int, vocab: int, padded_vocab: int) -> NDArray[Any]:
    """Packed words for each row, from a mask for one row or for each."""
    array = np.atleast_2d(as_numpy(mask))
    if array.ndim != 2 or len(array) not in (1, rows):
        raise ValueError(f"the mask has the shape {array.shape}, but there are {rows} rows")
    if array.dtype == np.bool_ or _holds_flags(array, vocab, padded_vocab):
        if array.shape[1] < vocab:
            raise ValueError(f"the mask covers {array.shape[1]} tokens, but `vocab` is {vocab}")
        padded = np.zeros((len(array), words_for(vocab) * 32), np.bool_)
        padded[:, :vocab] = array[:, :vocab]
        array = np.packbits(padded, axis=1, bitorder="little").view("<u4")
    elif array.dtype not in (np.int32, np.uint32):
        raise TypeError(
            f"a mask is a boolean, or 0 or 1, for each of {vocab} tokens, or int32 or uint32 "
            f"words, but this one has {array.shape[1]} of {array.dtype}"
        )
    elif array.shape[1] < words_for(vocab):
        raise ValueError(f"the mask covers {32 * array.shape[1]} tokens, but `vocab` is {vocab}")
    return np.ascontiguousarray(np.broadcast_to(array, (rows, array.shape[1])))


def words_for(tokens: int) -> int:
    return (tokens + 31) // 32


def _holds_flags(array: NDArray[Any], vocab: int, padded_vocab: int) -> bool:
    """Whether an integer mask has a 0 or 1 for each token. Raises if it could also be words."""
    width = array.shape[1]
    if array.dtype.kind not in "iu" or width <= words_for(padded_vocab) or not array.size:
        return False
    is_binary = array.min() >= 0 and array.max() <= 1
    has_one_for_each_token = width in (vocab, padded_vocab)
    if has_one_for_each_token and is_binary:
        return True
    # Packed words can look like flags: they may be padded to any width, and a mask that allows only
    # token 0 or 32 consists of 0s and 1s.
    if has_one_for_each_token or (is_binary and width > 2 * words_for(padded_vocab)):
        raise ValueError(
            f"a mask of {width} integers for {vocab} tokens could be flags or packed words: "
            f"pass {vocab} booleans, or {words_for(vocab)} words"
        )
    return False
