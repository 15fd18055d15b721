"""The distribution metrics that a completion stores."""

import numpy as np
import torch

from ... import METRICS, Decoder, Results
from ..._against_model import COMPARED, against_model
from ..._pairing import takes_the_mode
from ..statistics import Floats
from .base import Draft

COLUMNS = len(METRICS) + len(COMPARED)


def measure(
    decoder: Decoder, results: Results, logits: torch.Tensor, log_q: torch.Tensor
) -> Floats:
    """For each row of a step, the library's metrics and then those against the model."""
    if takes_the_mode(decoder):
        # Measure the chosen token's distribution, which under `chooser: argmax` is not q.
        log_q = torch.full_like(log_q, -torch.inf).scatter(1, log_q.argmax(1, keepdim=True), 0)
    return np.column_stack([*results.metrics.values(), against_model(logits, log_q).numpy()])


def record_means(draft: Draft, sums: Floats) -> None:
    """Gives the draft its mean metrics. `sums` is the total of `measure` over its steps."""
    means = (sums / len(draft.tokens)).tolist()
    draft.distribution = dict(zip(METRICS, means[: len(METRICS)], strict=True))
    draft.against_model = dict(zip(COMPARED, means[len(METRICS) :], strict=True))
