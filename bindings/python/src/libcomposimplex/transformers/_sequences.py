"""Keeps a sampler in step with each sequence, for draws that have state."""

from __future__ import annotations

import copy
from collections import Counter

import numpy as np
import torch
from numpy.typing import NDArray

from .._arrays import Integers, integers
from .._decoder import Decoder
from .._pairing import give_prompt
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
        """The given seeds, or else new ones from torch, so that `torch.manual_seed` applies."""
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
    """Keeps one sampler in step with the tokens that `generate` really appends.

    The sampler accepts its own draw at once, and takes it back if another token arrives. That
    happens after the sequence has ended, when a later processor forces a token, and along a draft
    that is about to be rejected. In the last case `generate` then returns to the token that was
    drawn. Only a real draw updates the sampler's state, so a copy that has that draw is kept in
    `_passed_over`.
    """

    def __init__(
        self, decoder: Decoder, sampler: Sampler, prompt: NDArray[np.int64], vocab: int
    ) -> None:
        history = as_history(prompt, decoder, vocab)
        give_prompt(sampler, history)
        self._sampler, self._vocab, self._extra_ids = sampler, vocab, extra_ids(history, vocab)
        self._prompt_length = len(history)
        self._passed_over: Sampler | None = None

    def row(self, index: int, output: NDArray[np.int64]) -> Row:
        """The row to solve next. `output` has all the ids after the prompt."""
        tokens = real_tokens(output, self._vocab).tolist()
        if self._passed_over and _starts_with(tokens, self._output_of(self._passed_over)):
            self._sampler, self._passed_over = self._passed_over, None
        sampler, held = self._sampler, self._output_of(self._sampler)
        if _starts_with(held, tokens):
            sampler.undo(len(held) - len(tokens))
        elif _starts_with(tokens, held):
            sampler.extend(tokens[len(held) :], "output")
        elif _starts_with(tokens, held[:-1]):
            self._passed_over = self._passed_over or copy.copy(sampler)
            sampler.undo()
            sampler.extend(tokens[len(held) - 1 :], "output")
        else:
            raise ValueError(
                "a sequence went back on its tokens, which draws with state cannot follow; "
                "before a new prompt in a loop of your own, call reset()"
            )
        return Row(index, sampler.decoder, sampler=sampler, extra_ids=self._extra_ids)

    def _output_of(self, sampler: Sampler) -> list[int]:
        return sampler.latest(sampler.length - self._prompt_length)


def _starts_with(tokens: list[int], start: list[int]) -> bool:
    return tokens[: len(start)] == start
