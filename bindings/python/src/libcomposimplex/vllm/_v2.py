"""The processor for Model Runner V2."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from vllm.v1.worker.gpu.sample.logits_processor import (
    LogitsContext,
    LogitsProcessor,
    LogitsProcRequestState,
)

from .._arrays import as_numpy
from .._tensors import NO_TOKENS
from ._core import Core, RequestRow
from ._limits import Limits
from ._request import Request, read_request

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig


class DecoderProcessor(LogitsProcessor):
    """Makes each request with a config sample from its q, and leaves the others untouched."""

    def __init__(self, vllm_config: VllmConfig, req_states: LogitsProcRequestState) -> None:
        self._core = Core(vllm_config, penalties_come_after=False)
        self._states = req_states
        # By slot. vLLM never says that a request has left, only that another has its slot.
        self._requests: dict[int, Request | None] = {}

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        read_request(sampling_params, Limits.from_environment(), penalties_come_after=False)

    def add_request(self, req_idx: int, sampling_params: SamplingParams) -> bool:
        request = self._requests[req_idx] = self._core.admit(sampling_params)
        return request is not None

    def apply(self, logits: torch.Tensor, ctx: LogitsContext) -> torch.Tensor:
        # This list is on the host, so a batch with no config never waits for the device.
        if not any(self._requests.get(slot) for slot in ctx.idx_mapping_np.tolist()):
            return logits
        columns = (ctx.expanded_idx_mapping, ctx.pos, ctx.expanded_local_pos, ctx.input_ids)
        slots, positions, drafts, fed = torch.stack([c.long() for c in columns]).tolist()
        rows = []
        for index, (slot, position, draft_count) in enumerate(zip(slots, positions, drafts)):
            if request := self._requests.get(slot):
                drafted = fed[index + 1 - draft_count : index + 1]
                history = self._history(request, slot, position + 1 - draft_count, drafted)
                step = position + 1 - int(self._states.prompt_len.np[slot])
                rows.append(RequestRow(index, request, history, step))
        self._core.apply(logits, rows)
        return logits

    def _history(
        self, request: Request, slot: int, committed: int, drafted: list[int]
    ) -> NDArray[Any]:
        """Under speculative decoding, each further row of a request follows one more draft."""
        if request.plan is None or not request.plan.window:
            return NO_TOKENS
        start = max(0, committed - request.plan.window)
        tokens = as_numpy(self._states.all_token_ids.gpu[slot, start:committed])
        return np.concatenate([tokens, np.array(drafted, np.int32)])
