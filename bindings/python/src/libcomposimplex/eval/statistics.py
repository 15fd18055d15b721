"""Estimators over a problem's completions, and the bootstrap over problems."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Interval = tuple[float, float]

RESAMPLES = 10_000
CONFIDENCE = 0.95
# With fewer problems, resampling gives intervals so narrow that noise would pass for a gain.
MIN_PROBLEMS = 10


def pass_at_k(correct: Sequence[bool], k: int) -> float:
    """The chance that k of these independent completions include a correct one."""
    return 1 - math.comb(len(correct) - sum(correct), k) / math.comb(len(correct), k)


def subgroups(size: int, k: int) -> list[range]:
    """Splits a spread group into spread groups of k, which divides its size."""
    if size.bit_count() == 1:  # The members are in bit-reversed order.
        return [range(start, start + k) for start in range(0, size, k)]
    return [range(start, size, size // k) for start in range(size // k)]


def spread_pass_at_k(correct: Sequence[bool], k: int) -> float:
    """pass@k for a spread group. It averages over `subgroups`, since other sets are not spread."""
    return fmean(any(correct[at] for at in group) for group in subgroups(len(correct), k))


def importance_weights(log_probs: Sequence[float], next_score: float | None) -> list[float]:
    """For distinct samples, each one's probability over its chance of being among them.

    That chance follows from the score of the next sequence to be drawn, and is 1 if there is none
    (Kool et al., 2019). All are scaled alike, since a long text's probability underflows.
    """
    log_weights = np.array(log_probs)
    if next_score is not None:
        # Beyond these bounds the chance is e^margin, or 1, to the last bit.
        margin = log_weights - next_score
        chance = -np.expm1(-np.exp(margin.clip(-40, 40)))
        log_weights -= np.where(margin < -40, margin, np.log(chance))
    return list(np.exp(log_weights - log_weights.max()))


def tally(
    answers: Sequence[str | None],
    same: Callable[[str, str], bool],
    weights: Sequence[float] | None = None,
) -> dict[int, float]:
    """Each answer's votes, under the index where it first appears. None abstains."""
    firsts: dict[int, str] = {}
    votes: dict[int, float] = {}
    for index, answer in enumerate(answers):
        if answer is not None:
            first = next((at for at, seen in firsts.items() if same(seen, answer)), index)
            firsts.setdefault(first, answer)
            votes[first] = votes.get(first, 0) + (weights[index] if weights else 1)
    return votes


def majority(
    answers: Sequence[str | None],
    same: Callable[[str, str], bool],
    weights: Sequence[float] | None = None,
) -> int | None:
    """The index where the answer with the most votes first appears. The earlier wins a tie."""
    votes = tally(answers, same, weights)
    return max(votes, key=votes.__getitem__, default=None)


def mean_cosine_distance(vectors: Floats) -> float:
    """The mean cosine distance over all pairs of different rows."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return float(np.mean(np.maximum(1 - (units @ units.T)[np.triu_indices(len(units), 1)], 0)))


def bootstrap_interval(values: Floats) -> Interval | None:
    """A percentile interval for the mean of `values`, which has one for each problem.

    It resamples whole problems, so it holds however a problem's completions depend on each other.
    For a paired comparison, pass the differences.
    """
    if len(values) < MIN_PROBLEMS:
        return None
    # Drawing counts of the distinct values is the same as drawing problems, and far less work.
    distinct, counts = np.unique(values, return_counts=True)
    generator = np.random.default_rng(0)
    means = [
        generator.multinomial(len(values), counts / len(values), RESAMPLES // 10) @ distinct
        for _ in range(10)
    ]
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(np.concatenate(means), [tail, 1 - tail]) / len(values)
    return float(low), float(high)
