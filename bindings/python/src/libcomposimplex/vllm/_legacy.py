"""The processor for the model runner before V2."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from vllm.v1.sample.logits_processor import BatchUpdate, LogitsProcessor, MoveDirectionality

from .._device import upload
from ._admission import admit
from ._core import PADDING, Core, Layout, Request

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig


@dataclass(frozen=True)
class _Running:
    request: Request
    prompt: list[int]
    output: list[int]
    """vLLM's own list, which it keeps up to date."""

    def latest_tokens(self) -> list[int]:
        count = self.request.tokens_wanted()
        # A prompt given as embeddings has no tokens.
        return (self.prompt[-count:] + self.output[-count:])[-count:] or [PADDING]


class LegacyDecoderProcessor(LogitsProcessor):
    """As `DecoderProcessor`, for the legacy runner."""

    def __init__(self, vllm_config: VllmConfig, device: torch.device, is_pin_memory: bool) -> None:
        self._core = Core(vllm_config, penalties_come_after=True)
        self._by_row: dict[int, _Running | None] = {}

    @classmethod
    def validate_params(cls, sampling_params: SamplingParams) -> None:
        admit(sampling_params, penalties_come_after=True)

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: BatchUpdate | None) -> None:
        if batch_update is None:
            return
        by_row = self._by_row
        for index in batch_update.removed:
            by_row[index] = None
        for index, params, prompt, output in batch_update.added:
            request = self._core.add(params)
            by_row[index] = None if request is None else _Running(request, prompt or [], output)
        for source, target, direction in batch_update.moved:
            displaced = by_row.get(target) if direction == MoveDirectionality.SWAP else None
            by_row[target], by_row[source] = by_row.get(source), displaced

    def apply(self, logits: torch.Tensor) -> torch.Tensor:
        rows = {index: row for index in range(len(logits)) if (row := self._by_row.get(index))}
        if rows:
            tokens = [row.latest_tokens() for row in rows.values()]
            layout = Layout(
                upload(list(rows), logits),
                upload([len(row.output) for row in rows.values()], logits),
                upload(list(itertools.chain(*tokens)), logits),
                [len(latest) for latest in tokens],
            )
            self._core.apply(logits, [row.request for row in rows.values()], layout)
        return logits
