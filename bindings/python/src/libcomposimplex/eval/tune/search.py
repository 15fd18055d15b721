"""Scores every decoder on one half of the problems, and then the chosen ones on the other."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ... import Decoder
from ..statistics import Floats, Interval, bootstrap_interval
from .grid import PLAIN_TEMPERATURES

DRAWS = ("independent", "spread")
Probabilities = Callable[[Decoder], Floats]
"""For each problem of one batch, the probability that a sample is right."""


def pass_rates(probabilities: Floats, samples: int) -> Floats:
    """Three rows: pass@1, and pass@K for each of `DRAWS`."""
    spread = np.minimum(1, samples * probabilities)
    return np.array([probabilities, 1 - (1 - probabilities) ** samples, spread])


@dataclass(frozen=True)
class Choice:
    """The winners on the first half for one kind of draws, by their place among the decoders."""

    tuned: int
    plain: int
    gain: float
    """How far the pass@K of `tuned` is above that of `plain`, on the second half."""
    interval: Interval | None


@dataclass(frozen=True)
class Findings:
    rates: Floats
    """For each decoder, the means of `pass_rates` on the second half."""
    choices: dict[str, Choice]
    seconds: float
    """The time spent in the decoders, without the model's."""


def search(
    decoders: Sequence[Decoder],
    samples: int,
    choosing: Iterable[Probabilities],
    held_out: Iterable[Probabilities],
) -> Findings:
    """Finds the best decoders. The list starts with `PLAIN_TEMPERATURES`; the earlier wins a tie."""
    first, _, first_seconds = _score(decoders, samples, choosing, set())
    winners = {
        draws: (int(column.argmax()), int(column[: len(PLAIN_TEMPERATURES)].argmax()))
        for draws, column in zip(DRAWS, first.T[1:], strict=True)
    }
    followed = {index for pair in winners.values() for index in pair}
    rates, by_problem, seconds = _score(decoders, samples, held_out, followed)
    choices = {}
    for row, (draws, (tuned, plain)) in enumerate(winners.items(), 1):
        gains = by_problem[tuned][row] - by_problem[plain][row]
        choices[draws] = Choice(tuned, plain, float(gains.mean()), bootstrap_interval(gains))
    return Findings(rates, choices, first_seconds + seconds)


def _score(
    decoders: Sequence[Decoder], samples: int, batches: Iterable[Probabilities], followed: set[int]
) -> tuple[Floats, dict[int, Floats], float]:
    """Each decoder's mean rates, each problem's for those in `followed`, and the seconds taken."""
    sums, problems, seconds = np.zeros((len(decoders), 3)), 0, 0.0
    kept: dict[int, list[Floats]] = {index: [] for index in followed}
    for probabilities in batches:
        started = time.perf_counter()
        for index, decoder in enumerate(decoders):
            rates = pass_rates(probabilities(decoder), samples)
            sums[index] += rates.sum(axis=1)
            if index in kept:
                kept[index].append(rates)
        problems += rates.shape[1]
        seconds += time.perf_counter() - started
    return sums / problems, {index: np.hstack(parts) for index, parts in kept.items()}, seconds
