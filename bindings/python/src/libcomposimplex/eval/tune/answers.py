"""Lays out a problem's right replies as a tree of tokens."""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Codec
from ..tasks.base import Problem, Spelling, Task

Tokens = tuple[int, ...]
Ids = NDArray[np.intp]


@dataclass(frozen=True)
class Tree:
    prompt: Tokens
    finishers: dict[Tokens, Ids]
    """For each prefix of a right reply, the next tokens that make it right whatever follows.

    Every prefix of a key is a key too. No key goes on past a finishing token, so no reply is
    counted twice.
    """


class Speller:
    def __init__(self, task: Task, codec: Codec) -> None:
        self._task = task
        self._codec = codec
        pieces = codec.decode_more([token] for token in range(codec.vocab))
        self._pieces = sorted((piece, token) for token, piece in enumerate(pieces) if piece)
        self._completing = functools.lru_cache(maxsize=1024)(self._find_completing)

    def tree(self, problem: Problem, max_new_tokens: int) -> Tree:
        prompt = self._codec.encode_problem(problem, self._task.lead_in)
        limit = self._codec.room_after(prompt, max_new_tokens)
        found: dict[Tokens, set[int]] = defaultdict(set, {(): set()})
        stops = self._codec.stop_sequences
        for spelling in self._task.spellings(problem):
            if any(stop in spelling.text for stop in stops):
                continue
            stopped = [Spelling(spelling.text + stop, then="") for stop in stops]
            for each in (spelling, *stopped):
                for start, tokens in self._steps(each, limit):
                    found[start] |= tokens
        finishers: dict[Tokens, Ids] = {}
        for start in sorted(found, key=len):
            if not start or (start[:-1] in finishers and start[-1] not in found[start[:-1]]):
                finishers[start] = np.array(sorted(found[start]), np.intp)
        return Tree(prompt, finishers)

    def _steps(self, spelling: Spelling, limit: int) -> Iterator[tuple[Tokens, set[int]]]:
        """Follows the tokenizer's own split, and at each step finds the tokens that finish."""
        path = self._codec.encode_more(spelling.text)
        if self._codec.decode_more([path]) != [spelling.text]:  # The model cannot write it.
            return
        starts = [path[:length] for length in range(min(len(path), limit))]
        for start, text in zip(starts, self._codec.decode_more(starts), strict=True):
            # One token may hold the rest of the answer and what follows it, as ".\n" does.
            whole_characters = spelling.text.startswith(text)
            rest = spelling.text[len(text) :]
            yield start, self._completing(rest, spelling.then) if whole_characters else set()
        if len(path) == limit or (len(path) < limit and spelling.then == ""):
            yield path[:-1], {path[-1]}
        elif len(path) < limit:
            yield path, self._codec.end_tokens | self._completing("", spelling.then)

    def _find_completing(self, rest: str, then: str | None) -> set[int]:
        """The tokens that hold `rest`, and after it what the pattern allows."""
        if then is None:
            return set()
        pattern, tokens = re.compile(then), set()
        for at in range(bisect.bisect_left(self._pieces, (rest,)), len(self._pieces)):
            piece, token = self._pieces[at]
            if not piece.startswith(rest):
                break
            if pattern.match(piece, len(rest)):
                tokens.add(token)
        return tokens
