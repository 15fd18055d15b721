"""Describes a tokenizer's vocabulary to the library, for settings that are text."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from ._arrays import Integers, token_list
from ._callbacks import callback
from ._calls import fetch
from ._native import CData, c_string, ffi, growable, lib, text

Pieces: TypeAlias = Sequence[bytes | str]
"""Each token's text, by id."""
Tokenize: TypeAlias = Callable[[bytes], Integers]
"""Turns UTF-8 text into tokens, adding no special ones."""


def dry_breakers(
    texts: Iterable[str], pieces: Pieces, tokenize: Tokenize | None = None
) -> list[list[int]]:
    """The value of `dry.breakers` that stands for these texts.

    A token may end partway through a text. `tokenize` then splits the rest, which by default is
    split into the longest pieces.
    """
    if isinstance(texts, str):
        raise TypeError(f"texts must be a list of strings, such as {[texts]}")
    strings = [c_string(breaker, "a breaker") for breaker in texts]
    table = ffi.new("char *[]", strings)
    with described(pieces, tokenize) as vocabulary:
        breakers = fetch("char", lib.csx_dry_breakers, table, len(table), vocabulary)
    return [entry if isinstance(entry, list) else [entry] for entry in json.loads(text(breakers))]


@contextmanager
def described(pieces: Pieces, tokenize: Tokenize | None) -> Iterator[CData]:
    """A `csx_vocabulary`. What `tokenize` raises replaces the library's error."""
    encoded = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
    buffers = [ffi.from_buffer(piece) for piece in encoded]
    starts, lengths = ffi.new("char *[]", buffers), ffi.new("size_t[]", list(map(len, encoded)))
    vocabulary = growable("csx_vocabulary")
    vocabulary.pieces, vocabulary.piece_lengths, vocabulary.count = starts, lengths, len(encoded)
    if tokenize is None:
        yield vocabulary
        return

    def split(_user_data: CData, start: CData, length: int, out: CData, capacity: int) -> int:
        tokens = token_list(tokenize(ffi.unpack(start, length)), "tokens")[:capacity]
        out[0 : len(tokens)] = tokens.tolist()
        return len(tokens)

    with callback(ffi.typeof(vocabulary.tokenize), split) as vocabulary.tokenize:
        yield vocabulary
