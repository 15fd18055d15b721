"""Distinct samples with Transformers, by the library's stochastic beam search."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ... import BeamSearch, Decoder, run
from ..decoders import MAX_GROUP
from ..results import Rank
from ..statistics import Floats
from .base import Codec, Draft, histories
from .batch import Batch
from .measures import COLUMNS, measure, record_means


@dataclass(frozen=True)
class _Beam:
    draft: Draft
    metric_sums: Floats
    has_ended: bool = False


class _Search:
    """The samples of one prompt.

    A search knows only end tokens, and a stop sequence may span several tokens. So it gets one more
    token than the model has, which ends a sequence, and is all that a completed one can take.
    """

    def __init__(self, decoder: Decoder, codec: Codec, vocab: int, group: Sequence[Draft]) -> None:
        self._decoder, self._codec, self._vocab, self._group = decoder, codec, vocab, group
        first = group[0]
        self._search = BeamSearch(
            # The samples' weights in a vote need the score of the first one that is left out.
            min(len(group) + 1, MAX_GROUP),
            first.max_tokens + 1,
            end_tokens=[vocab],
            decoder=decoder,
            prompt=first.prompt,
            seed=first.seed,
        )
        self._beams = [_Beam(first, np.zeros(COLUMNS))]
        self._ended: dict[tuple[int, ...], _Beam] = {}
        self.measuring_seconds = 0.0

    @property
    def rows(self) -> int:
        """How many rows of logits the next step takes."""
        return sum(not beam.has_ended for beam in self._beams)

    def step(self, logits: NDArray[np.float32]) -> list[tuple[int, int]]:
        """For each row that the next step takes, the row here that it continues, and its token."""
        going = [index for index, beam in enumerate(self._beams) if not beam.has_ended]
        context = histories(self._decoder, self._vocab, [self._beams[at].draft for at in going])
        log_q = torch.empty(logits.shape)
        results = run(self._decoder, logits, out=log_q.numpy(), metrics=True, **context)
        started = time.perf_counter()
        by_row = measure(self._decoder, results, torch.from_numpy(logits), log_q)
        self.measuring_seconds += time.perf_counter() - started
        rows = np.full((len(self._beams), self._vocab + 1), -np.inf, np.float32)
        rows[going, :-1] = logits
        rows[[beam.has_ended for beam in self._beams], -1] = 0
        beams, wanted = [], []
        for parent, token in np.transpose(self._search.step(rows)).tolist():
            old, row = self._beams[parent], going.index(parent)
            draft = replace(old.draft, tokens=list(old.draft.tokens))
            goes_on = self._codec.extend(draft, token)
            beams.append(_Beam(draft, old.metric_sums + by_row[row], not goes_on))
            if goes_on:
                wanted.append((row, token))
            else:
                self._ended[tuple(draft.tokens)] = beams[-1]
        self._beams = beams
        return self.step(logits[:0]) if beams and not wanted else wanted

    def fill_in(self) -> None:
        """If the decoder allows fewer sequences than there are samples, they are repeated."""
        found = self._search.finished
        for place, draft in enumerate(self._group):
            sequence = found[place % len(found)]
            beam = self._ended[tuple(sequence.tokens[:-1])]
            draft.tokens, draft.finish = beam.draft.tokens, beam.draft.finish
            record_means(draft, beam.metric_sums)
            draft.rank = Rank(
                log_prob=sequence.log_prob,
                next_score=found[place + 1].score if place + 1 < len(found) else None,
                votes=place < min(len(found), MAX_GROUP - 1),
            )


def generate_distinct(model: Any, codec: Codec, decoder: Decoder, drafts: Sequence[Draft]) -> None:
    """Completes whole groups, each of which lies together and in order."""
    started, size = time.perf_counter(), drafts[0].group_size
    groups = [drafts[start : start + size] for start in range(0, len(drafts), size)]
    batch = Batch(model, [group[0].prompt for group in groups])
    logits = batch.logits()[:, : codec.vocab]
    searches = [_Search(decoder, codec, logits.shape[1], group) for group in groups]
    while True:
        steps, first = [], 0
        for search in searches:
            if count := search.rows:
                wanted = search.step(logits[first : first + count].float().numpy())
                steps += [(first + row, token) for row, token in wanted]
                first += count
        if not steps:
            break
        batch.advance(*zip(*steps, strict=True))
        logits = batch.logits()[:, : codec.vocab]
    for search in searches:
        search.fill_in()
    seconds = time.perf_counter() - started - sum(each.measuring_seconds for each in searches)
    for draft in drafts:
        draft.latency_seconds, draft.engine_seconds = seconds, seconds / len(drafts)
