"""The processor for the model runner before V2."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from vllm.v1.sample.logits_processor import BatchUpdate, LogitsProcessor, MoveDirectionality

from ._core import Core, RequestRow
from ._limits import Limits
from ._request import Request, read_request

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig


@dataclass(frozen=True)
class _Running:
    request: Request
    prompt: list[int]
    output: list[int]
    """vLLM's own list, which it keeps up to date."""

    def history(self) -> NDArray[Any]:
        window = self.request.plan.window if self.request.plan else 0
        recent = self.prompt[-window:] + self.output[-window:] if window else []
        return np.array(recent[-window:], np.int64)


class LegacyDecoderProcessor(LogitsProcessor):
    """As `DecoderProcessor`, for the legacy runner."""

    def __init__(self, vllm_config: VllmConfig, device: torch.device, is_pin_memory: bool) -> None:
        self._core = Core(vllm_config, penalties_come_after=True)
        self._by_row: dict[int, _Running | None] = {}

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        read_request(sampling_params, Limits.from_environment(), penalties_come_after=True)

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: BatchUpdate | None) -> None:
        if batch_update is None:
            return
        by_row = self._by_row
        for index in batch_update.removed:
            by_row[index] = None
        for index, params, prompt, output in batch_update.added:
            request = self._core.admit(params)
            by_row[index] = None if request is None else _Running(request, prompt or [], output)
        for source, target, direction in batch_update.moved:
            displaced = by_row.get(target) if direction == MoveDirectionality.SWAP else None
            by_row[target], by_row[source] = by_row.get(source), displaced

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        rows = [
            RequestRow(index, running.request, running.history(), len(running.output))
            for index in range(len(logits))
            if (running := self._by_row.get(index))
        ]
        self._core.apply(logits, rows)
        return logits
