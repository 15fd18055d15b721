"""Keeps a sampler in step with each sequence, for draws that have state."""

from __future__ import annotations

import copy
from collections import Counter

import numpy as np
import torch
from numpy.typing import NDArray

from .._arrays import Integers, integers
from .._decoder import Decoder
from .._placeholders import as_history, extra_ids, real_tokens
from .._sampler import Sampler
from .._tensors import Row
from ._call import Call


class Draws:
    """The options that say whose random numbers each sequence uses."""

    def __init__(
        self, seeds: Integers | None, spread: bool | int = False, indices: Integers | None = None
    ) -> None:
        self.seeds = None if seeds is None else integers(seeds, np.uint64, "seeds").ravel()
        self.spread = spread
        self._indices = None if indices is None else integers(indices, np.intp, "indices").ravel()
        if indices is not None and (isinstance(spread, bool) or seeds is None):
            raise ValueError("indices need `spread` to be the group's size, and the group's seed")

    def seeds_for(self, count: int, what: str = "sequences") -> list[int]:
        """Without seeds of its own it takes torch's, so that `torch.manual_seed` holds."""
        if self.seeds is None:
            return torch.randint(2**63 - 1, (count,), device="cpu").tolist()
        if len(self.seeds) != count:
            raise ValueError(f"there are {len(self.seeds)} seeds for {count} {what}")
        return list(self.seeds.tolist())

    def samplers(self, decoder: Decoder, count: int, call: Call) -> list[Sampler]:
        if not self.spread:
            return [Sampler(decoder, seed) for seed in self.seeds_for(count)]
        if self._indices is not None:
            if len(self._indices) != count:
                raise ValueError(f"there are {len(self._indices)} indices for {count} sequences")
            members = zip(self.seeds_for(count), self._indices.tolist(), strict=True)
            return [Sampler.spread(decoder, seed, index, self.spread) for seed, index in members]
        group_of_each = self._groups(count, call)
        sizes = Counter(group_of_each)
        groups = [
            iter(Sampler.spread_group(decoder, count=sizes[group], seed=seed))
            for group, seed in enumerate(self.seeds_for(len(sizes), "groups"))
        ]
        return [next(groups[group]) for group in group_of_each]

    def _groups(self, count: int, call: Call) -> list[int]:
        """Each sequence's group, numbered from 0."""
        if self.spread is True:
            if call.generation is None:
                raise ValueError("outside `generate`, `spread` must be the size of a group")
            return call.generation.prompt_of_each(count)
        size = self.spread
        if count % size:
            raise ValueError(f"{count} sequences are not whole groups of {size}: give `indices`")
        return [index // size for index in range(count)]


class Sequence:
    """A sampler that follows the ids which the host feeds back.

    Those differ from its draw after the sequence has ended, where a later processor forces a token,
    and along a draft that is about to be rejected. Only from the last does the host come back.
    """

    def __init__(
        self, decoder: Decoder, sampler: Sampler, prompt: NDArray[np.int64], vocab: int
    ) -> None:
        history = as_history(prompt, decoder, vocab)
        sampler.extend(history, "prompt")
        self.sampler = sampler
        self._decoder, self._extra_ids = decoder, extra_ids(history, vocab)
        self.drawn: int | None = None
        self._output: list[int] = []
        # The output with the first draw that the host did not take, and the sampler that drew it.
        self._left_behind: tuple[list[int], Sampler] | None = None

    def row(self, index: int) -> Row:
        return Row(index, self._decoder, sampler=self.sampler, extra_ids=self._extra_ids)

    def follow(self, output: list[int], vocab: int) -> None:
        """Takes all the ids after the prompt."""
        if not _starts_with(output, self._output):
            if self._left_behind is None or not _starts_with(output, self._left_behind[0]):
                raise ValueError(
                    "a sequence went back on its tokens, which draws with state cannot follow; "
                    "before a new prompt in a loop of your own, call reset()"
                )
            (*self._output, self.drawn), self.sampler = self._left_behind
            self._left_behind = None
        new = output[len(self._output) :]
        if not new:
            return
        if new[0] == self.drawn:
            self.sampler.accept(new.pop(0))
        elif self.drawn is not None and self._left_behind is None:
            self._left_behind = [*self._output, self.drawn], copy.copy(self.sampler)
        if new:
            self.sampler.extend(real_tokens(np.array(new), vocab), "output")
        self._output, self.drawn = output, None


def _starts_with(tokens: list[int], start: list[int]) -> bool:
    return tokens[: len(start)] == start
