"""The processor for Model Runner V2."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from vllm.v1.worker.gpu.sample.logits_processor import (
    LogitsContext,
    LogitsProcessor,
    LogitsProcRequestState,
)

from .._device import repeat, upload
from ._admission import admit
from ._core import PADDING, Core, Layout, Request

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig


@dataclass(frozen=True)
class _Running:
    request: Request
    slot: int
    most_tokens: int
    """A bound on the length of its sequence."""


class DecoderProcessor(LogitsProcessor):
    """Makes each request with a config sample from its q, and leaves the others untouched."""

    def __init__(self, vllm_config: VllmConfig, req_states: LogitsProcRequestState) -> None:
        self._core = Core(vllm_config, penalties_come_after=False)
        self._states = req_states
        self._most_drafts: int | None = getattr(vllm_config, "num_speculative_tokens", None)
        # The request in each slot. vLLM never says that one has left, only that another has its
        # slot.
        self._requests: dict[int, Request | None] = {}

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        admit(sampling_params, penalties_come_after=False)

    def add_request(self, req_idx: int, sampling_params: SamplingParams) -> bool:
        request = self._requests[req_idx] = self._core.add(sampling_params)
        return request is not None

    def apply(self, logits: torch.Tensor, ctx: LogitsContext) -> torch.Tensor:
        # These lists are on the host, so a batch with no config never touches the device.
        batch = zip(ctx.idx_mapping_np.tolist(), ctx.seq_lens_upper_bound_np.tolist())
        running = [
            _Running(request, slot, most_tokens)
            for slot, most_tokens in batch
            if (request := self._requests.get(slot))
        ]
        if running:
            # Only the device knows how many drafts each has, so allow for the most.
            drafts = len(logits) - len(ctx.idx_mapping_np)
            each = 1 + min(drafts, self._most_drafts or drafts)
            rows = [one for one in running for _ in range(each)]
            layout = self._layout(ctx, rows, upload(np.arange(len(rows)) % each, logits))
            self._core.apply(logits, [row.request for row in rows], layout)
        return logits

    def _layout(self, ctx: LogitsContext, rows: list[_Running], drafts: torch.Tensor) -> Layout:
        """Finds each row's index and latest tokens, without waiting for the device.

        `drafts` says how many of its request's drafted tokens come before each row.
        """
        states = self._states
        row_slots, row_drafts = ctx.expanded_idx_mapping.long(), ctx.expanded_local_pos.long()
        slots = upload([row.slot for row in rows], drafts)
        first_rows = drafts.new_zeros(states.max_num_reqs)
        first_rows[row_slots] = torch.arange(len(row_slots), device=drafts.device) - row_drafts
        indices = (first_rows[slots] + drafts).clamp(max=len(row_slots) - 1)
        exists = (row_slots[indices] == slots) & (row_drafts[indices] == drafts)
        ends = ctx.pos[indices].long() + 1
        prompts, prefills = (
            upload([lengths.np[row.slot] for row in rows], drafts)
            for lengths in (states.prompt_len, states.prefill_len or states.prompt_len)
        )
        # vLLM discards a prefill's rows, and after a preemption that includes the output so far.
        is_kept = exists & (ends - drafts >= prefills)

        lengths = [min(row.request.tokens_wanted(), row.most_tokens) for row in rows]
        # For each wanted token, how many follow it in its row's sequence.
        after = repeat(upload(np.cumsum(lengths) - 1, drafts), lengths)
        after -= torch.arange(len(after), device=drafts.device)
        positions = repeat(ends - 1, lengths) - after
        stored = states.all_token_ids.gpu
        committed = stored[repeat(slots, lengths), positions.clamp(0, stored.shape[1] - 1)]
        drafted = ctx.input_ids[(repeat(indices, lengths) - after).clamp(min=0)]
        tokens = torch.where(after < repeat(drafts, lengths), drafted, committed)
        tokens = torch.where(positions < 0, PADDING, tokens)
        return Layout(torch.where(is_kept, indices, -1), ends - prompts, tokens, lengths)
