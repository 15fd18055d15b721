"""Two objectives on a whole row, each written for its own settings alone, as rivals to the solvers.

Both have the settings of `best_of_k`: temperature 0.5, two terms of equal weight, and coverage of the
best 8 tokens in 16 draws.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Tokens = NDArray[np.intp]

# Coverage's gradient on one of the best tokens is this times (1 - q)^15, before its weight of a half.
LIFT = 16 / math.sqrt(8)

# At the optimum, ln q - LIFT * (1 - q)^15 is 5 times the logit, less a level. This table inverts that.
LN_Q = np.linspace(-60, 0, 1 << 16)
UNLIFTED = LN_Q - LIFT * (1 - np.exp(LN_Q)) ** 15
FRACTIONS = np.linspace(0, 1, 33)


def solve_best_of_k(row: Floats, best: Tokens, *, writes: bool) -> Floats:
    """Returns a multiple of q, or writes ln q. Only the `best` tokens take part in the search."""
    scores = np.subtract(row, row[best[0]], out=row if writes else None)
    scores *= 5
    # Subnormal weights would be slow.
    weights: Floats = np.exp(np.maximum(scores, -80))
    weights[best] = 0
    rest, low, width = float(weights.sum()), 0.0, 20.0
    for _ in range(4):
        levels = low + width * FRACTIONS
        unlifted = scores[best] - levels[:, None]
        ln_q = np.where(
            unlifted < UNLIFTED[0], unlifted + LIFT, np.interp(unlifted, UNLIFTED, LN_Q)
        )
        totals = np.exp(ln_q).sum(axis=1) + rest * np.exp(-levels)
        place = max(int((totals >= 1).sum()) - 1, 0)
        low, width = levels[place], width / 32
    if writes:
        scores -= np.float32(low)
        scores[best] = ln_q[place]
    weights[best] = np.exp(ln_q[place] + low)
    return weights


def ascend_js_and_coverage(arrays: Any, row: Any, best: Any) -> Any:
    """Returns q after at most 10 steps of 0.1. `arrays` is NumPy or torch."""
    shifted = row - row[best[0]]
    q = arrays.exp(shifted)
    ln_q = shifted - math.log(q.sum())
    q /= q.sum()
    p, scores = q, 2 * shifted
    for _ in range(10):
        gradient = scores + 0.25 * (arrays.log(p + q) - ln_q)
        gradient[best] += 0.5 * LIFT * (1 - q[best]) ** 15
        if gradient.max() - q @ gradient <= 1e-5:
            break
        ln_q += 0.1 * gradient
        q = arrays.exp(ln_q.clip(min=-80))
        total = q.sum()
        q /= total
        ln_q -= math.log(total)
    return q
