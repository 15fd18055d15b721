"""The model's logits along some problems' right replies, and what a decoder makes of them."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ... import Decoder, Sampler, run
from ..._device import best_tokens
from ..._pairing import give_prompt, takes_the_mode
from ...transformers._batch import Batch
from ...transformers._second import Second, fitted, second_batch
from ..statistics import Floats
from .answers import Tree

# Every support of the search fits in this many of a row's best tokens.
CANDIDATES = 200


class Rows:
    """A row of logits for each prefix of a right reply, shortest first. Making it runs the model."""

    def __init__(
        self,
        model: Any,
        vocab: int,
        trees: Sequence[Tree],
        seconds: Mapping[Decoder, tuple[Second, ...]],
    ) -> None:
        """`seconds` has each tree's second model and prompt, for the decoders that read them."""
        self._trees = trees
        nodes = [(index, start) for index, tree in enumerate(trees) for start in tree.finishers]
        self._nodes = nodes = sorted(nodes, key=lambda node: len(node[1]))
        row_of = {node: row for row, node in enumerate(nodes)}
        self._owners = np.array([index for index, _ in nodes])
        # The empty prefix is its own parent, and its last token is never read.
        self._parents = np.array([row_of[index, start[:-1]] for index, start in nodes])
        self._last_tokens = np.array([start[-1] if start else 0 for _, start in nodes])
        self._lengths = lengths = np.array([len(start) for _, start in nodes])
        self._levels = [np.flatnonzero(lengths == length) for length in range(1, lengths[-1] + 1)]

        logits = self._along_the_trees(Batch(model, [tree.prompt for tree in trees]))[:, :vocab]
        self._logits: NDArray[np.float32] = logits.numpy()
        self._vocab = logits.shape[1]
        self._ids = np.sort(best_tokens(logits, min(CANDIDATES, self._vocab)).numpy())

        rows_of = {
            each: fitted(self._along_the_trees(second_batch(each)), self._vocab, True).numpy()
            for each in set(seconds.values())
        }
        self._second_rows = {decoder: rows_of[each] for decoder, each in seconds.items()}

        finishes = np.zeros(logits.shape, np.bool_)
        for row, (index, start) in enumerate(nodes):
            tokens = trees[index].finishers[start]
            finishes[row, tokens[tokens < self._vocab]] = True
        self._finishers = np.nonzero(finishes)
        self._finishing_candidates = np.take_along_axis(finishes, self._ids, axis=1)
        self._leading_candidates = self._ids[self._parents] == self._last_tokens[:, None]
        self._candidate_logits = np.take_along_axis(self._logits, self._ids, axis=1)

    def _along_the_trees(self, batch: Batch) -> torch.Tensor:
        blocks, first = [batch.logits()], 0
        for level in self._levels:
            parents = self._parents[level] - first
            batch.advance(parents.tolist(), self._last_tokens[level].tolist())
            blocks.append(batch.logits())
            first = level[0]
        return torch.cat(blocks).float()

    def probabilities(self, decoder: Decoder) -> Floats:
        """For each problem, the probability that one sample is right."""
        needs = decoder.needs(self._vocab)
        reads_more = needs.sampler or needs.second_row or needs.history or len(decoder.named_tokens)
        narrow = not reads_more and needs.best_tokens <= self._ids.shape[1]
        steps, finishes = self._from_candidates(decoder) if narrow else self._from_rows(decoder)
        reach = np.ones(len(self._nodes))
        for level in self._levels:
            reach[level] = reach[self._parents[level]] * steps[level]
        return np.minimum(np.bincount(self._owners, reach * finishes), 1.0)

    def _from_candidates(self, decoder: Decoder) -> tuple[NDArray[Any], NDArray[Any]]:
        """For each prefix, the probability of its last token, and that the next one finishes."""
        q = self._solve(decoder, self._candidate_logits, candidates=self._ids)
        steps = (q[self._parents] * self._leading_candidates).sum(axis=1)
        return steps, (q * self._finishing_candidates).sum(axis=1)

    def _from_rows(self, decoder: Decoder) -> tuple[NDArray[Any], NDArray[Any]]:
        needs, second = decoder.needs(self._vocab), self._second_rows.get(decoder)
        if needs.sampler:
            q = self._logits.copy()
            run(self._samplers(decoder, second), q, second=second, overwrite="prob")
        elif needs.history:
            prompts = [self._trees[index].prompt for index, _ in self._nodes]
            texts = [prompt + start for prompt, (_, start) in zip(prompts, self._nodes)]
            lengths = list(map(len, prompts))
            q = self._solve(
                decoder, self._logits, second=second, history=texts, prompt_length=lengths
            )
        else:
            q = self._solve(decoder, self._logits, second=second)
        finishes = np.bincount(self._finishers[0], q[self._finishers], minlength=len(q))
        return q[self._parents, self._last_tokens], finishes

    def _samplers(self, decoder: Decoder, second: NDArray[Any] | None) -> list[Sampler]:
        """For each prefix, a sampler in the state that drawing that prefix would have left."""
        samplers = [Sampler(decoder, seed=0) for _ in self._trees]
        for sampler, tree in zip(samplers, self._trees, strict=True):
            give_prompt(sampler, tree.prompt)
        for level in self._levels:
            parents = self._parents[level]
            children = [copy.copy(samplers[parent]) for parent in parents]
            beside, tokens = None if second is None else second[parents], self._last_tokens[level]
            run(children, self._logits[parents], second=beside, advance=True, given=tokens)
            samplers += children
        return samplers

    def _solve(self, decoder: Decoder, logits: NDArray[np.float32], **more: Any) -> NDArray[Any]:
        """The chosen token's distribution: q, or all on q's mode if the decoder takes that."""
        q = logits.copy()
        run(decoder, q, vocab=self._vocab, step=self._lengths, overwrite="prob", **more)
        if takes_the_mode(decoder):
            q[:] = q.argmax(axis=1)[:, None] == np.arange(q.shape[1])
        return q
