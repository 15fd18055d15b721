"""For `composimplex eval`: each step's metrics against the model's own distribution."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from .._against_model import against_model
from .._pairing import takes_the_mode
from .._tensors import Row, Solver
from ._metrics import MetricsExtension


class ComparisonExtension(MetricsExtension):
    """A worker extension that records the columns of `COMPARED` after the library's metrics."""


def add_comparison(solver: Solver, rows: Sequence[Row], model_rows: torch.Tensor) -> None:
    """Appends the figures of `COMPARED` to each row's metrics. `model_rows` has the raw logits."""
    laws = [
        # Measure the chosen token's distribution, which under `chooser: argmax` is not q.
        (np.array([solver.tokens[row.index]]), np.zeros(1, np.float32))
        if takes_the_mode(row.decoder)
        else solver.distributions[row.index]
        for row in rows
    ]
    owners = np.repeat(np.arange(len(rows)), [len(tokens) for tokens, _ in laws])
    at, tokens, values = (
        torch.from_numpy(each).to(model_rows.device)
        for each in (owners, *map(np.concatenate, zip(*laws, strict=True)))
    )
    log_q = torch.full_like(model_rows, -torch.inf, dtype=torch.float32)
    log_q[at, tokens.long()] = values
    for row, compared in zip(rows, against_model(model_rows, log_q).tolist(), strict=True):
        solver.metrics[row.index] += compared
