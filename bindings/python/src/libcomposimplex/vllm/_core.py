"""What the processors for both runners share. An exception here would stop the whole engine."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray

from .._tensors import Row, Solver
from . import _metrics
from ._limits import Limits
from ._request import Request, end_token, read_request

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig

logger = logging.getLogger("libcomposimplex.vllm")


@dataclass(frozen=True)
class RequestRow:
    index: int
    request: Request
    history: NDArray[Any]
    step: int
    """Which generated token the row is for. It is negative within the prompt."""


class Core:
    def __init__(self, vllm_config: VllmConfig, *, penalties_come_after: bool) -> None:
        self._limits = Limits.from_environment()
        self._penalties_come_after = penalties_come_after
        self._records_metrics = _metrics.is_enabled(vllm_config)

    def admit(self, params: SamplingParams) -> Request | None:
        try:
            request = read_request(
                params, self._limits, penalties_come_after=self._penalties_come_after
            )
        except ValueError as error:
            logger.error("Ending a request that should have been refused: %s", error)
            return Request(None, end_token(params), has_failed=True)
        if request is not None and not self._records_metrics:
            request.metrics_label = None
        return request

    def apply(self, logits: torch.Tensor, rows: Sequence[RequestRow]) -> None:
        """Overwrites the rows, which are in ascending order."""
        if not rows:
            return
        failed = self._solve(logits, rows)
        heated = [row for row in rows if row.request.temperature != 1]
        if heated:
            # vLLM is about to divide by the request's temperature.
            temperatures = logits.new_tensor([[row.request.temperature] for row in heated])
            logits[[row.index for row in heated]] *= temperatures
        for row in rows:
            if row.request.plan is None or row.index in failed:
                _end(logits[row.index], row.request, failed.get(row.index))

    def _solve(self, logits: torch.Tensor, rows: Sequence[RequestRow]) -> dict[int, str]:
        """Returns the reason for each row that failed, by index."""
        vocab = min(self._limits.vocab or logits.shape[1], logits.shape[1])
        wants_metrics = any(row.request.metrics_label is not None for row in rows)
        solver = Solver(logits, vocab, wants_metrics, "cpu", self._limits.threads)
        try:
            solver.solve(
                [
                    Row(row.index, row.request.plan.decoder, _real_tokens(row.history, vocab))
                    for row in rows
                    if row.request.plan is not None
                ]
            )
        except Exception as error:  # noqa: BLE001
            return {row.index: repr(error) for row in rows}
        for row in rows:
            if (label := row.request.metrics_label) is not None and row.index in solver.metrics:
                _metrics.record(label, row.step, solver.metrics[row.index])
        # A call's message is about its first bad row, and the others may differ.
        return {
            index: str(error) if index == indices[0] else f"it failed beside another ({error})"
            for indices, error in solver.failures
            for index in indices
        }


def _real_tokens(history: NDArray[Any], vocab: int) -> NDArray[Any]:
    """vLLM keeps placeholders among the tokens: for images, and for what is not yet sampled."""
    return history[(history >= 0) & (history < vocab)] if len(history) else history


def _end(row: torch.Tensor, request: Request, reason: str | None) -> None:
    """A processor cannot fail one request, so it makes that one stop."""
    if not request.has_failed:
        logger.error("Ending a request whose logits could not be solved: %s", reason)
        request.has_failed = True
    row.fill_(-torch.inf)
    row[request.end_token if 0 <= request.end_token < len(row) else 0] = 0
