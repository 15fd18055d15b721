"""Distinct samples with Transformers: what an evaluation stores of the package's own search."""

import time
from collections.abc import Sequence
from typing import Any

import torch

from ... import Decoder, Results
from ...transformers._distinct import Search, complete
from ..decoders import MAX_GROUP
from ..results import Rank
from ..statistics import Floats
from .base import Codec, Draft
from .measures import measure, record_means


def complete_groups(model: Any, codec: Codec, decoder: Decoder, drafts: Sequence[Draft]) -> None:
    """Completes groups of distinct samples. Each group's drafts are adjacent and in order."""
    started, size = time.perf_counter(), drafts[0].group_size
    measuring_seconds = 0.0

    def measure_off_the_clock(
        results: Results, logits: torch.Tensor, log_q: torch.Tensor
    ) -> Floats:
        nonlocal measuring_seconds
        before = time.perf_counter()
        figures = measure(decoder, results, logits, log_q)
        measuring_seconds += time.perf_counter() - before
        return figures

    # The samples' weights in a vote need the score of the first one that is left out.
    width = min(size + 1, MAX_GROUP)
    endings = codec.end_tokens, codec.has_stopped
    searches = [
        Search(each.prompt, each.seed, width, each.max_tokens, *endings, each.second)
        for each in drafts[::size]
    ]
    complete(searches, model, decoder, codec.vocab, measure_off_the_clock)
    for search, start in zip(searches, range(0, len(drafts), size), strict=True):
        _fill_in(drafts[start : start + size], search, codec)
    seconds = time.perf_counter() - started - measuring_seconds
    for draft in drafts:
        draft.latency_seconds, draft.engine_seconds = seconds, seconds / len(drafts)


def _fill_in(group: Sequence[Draft], search: Search, codec: Codec) -> None:
    """Copies the search's samples into the drafts, and repeats them if it found too few."""
    found = search.samples()
    for place, draft in enumerate(group):
        sequence, sums = found[place % len(found)]
        draft.tokens, draft.finish = sequence.tokens, codec.finish(sequence.tokens)
        record_means(draft, sums)
        draft.rank = Rank(
            log_prob=sequence.log_prob,
            next_score=found[place + 1][0].score if place + 1 < len(found) else None,
            votes=place < min(len(found), MAX_GROUP - 1),
        )
