"""Finds out which generation a row of scores belongs to.

Transformers gives a processor only ids and scores. They cannot tell a longer prompt from output, or
a drafter's question from the model's step, so that is read from the frames of `generate` above.
"""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from types import FrameType
from typing import Literal

import torch
from transformers import GenerationMixin
from transformers.generation.candidate_generator import (
    CandidateGenerator,
    PromptLookupCandidateGenerator,
)

_GENERATE = inspect.unwrap(GenerationMixin.generate).__code__

Asker = Literal["model", "drafter", "prompt_lookup"]


@dataclass(frozen=True)
class Call:
    """One call of `generate`, or one run of a loop of the user's own."""

    identity: object
    prompt_width: int
    asker: Asker = "model"
    attention_mask: torch.Tensor | None = None
    """The prompts', if it is known."""
    sequences_for_each_prompt: int | None = None
    wants_watermark: bool = False
    """Whether the model's generation config, or one passed whole, has a watermark."""


def running_call() -> Call | None:
    """The call of `generate` that this thread is in. An assistant's counts as its model's."""
    asker: Asker = "model"
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "get_candidates":
            owner = frame.f_locals.get("self")
            if isinstance(owner, PromptLookupCandidateGenerator):
                asker = "prompt_lookup"
            elif isinstance(owner, CandidateGenerator):
                asker = "drafter"
        elif frame.f_code is _GENERATE and (call := _read(frame, asker)):
            return call
    return None


def _read(frame: FrameType, asker: Asker) -> Call | None:
    names = frame.f_locals
    # Each call makes a config of its own. One that hands over to a custom recipe has no ids.
    model, config, prompt = names["self"], names["generation_config"], names.get("input_ids")
    if prompt is None or config.is_assistant:
        return None
    mask = names.get("model_kwargs", {}).get("attention_mask")
    if mask is not None and (model.config.is_encoder_decoder or mask.shape != prompt.shape):
        mask = None
    # Only the decorator around `generate` still has the arguments as they were given.
    given = frame.f_back.f_locals.get("kwargs", {}) if frame.f_back else {}
    sources = (model.generation_config, given.get("generation_config"))
    watermarks = [getattr(source, "watermarking_config", None) for source in sources]
    return Call(
        config,
        prompt.shape[1],
        asker,
        mask,
        config.num_return_sequences,
        any(watermark is not None for watermark in watermarks),
    )


class OwnLoop:
    """Stands in for `running_call` outside `generate`, where there are only the ids to go by."""

    def __init__(self) -> None:
        self._latest: tuple[Call, torch.Tensor] | None = None

    def call(self, input_ids: torch.Tensor) -> Call:
        """Ids go on with a run if they add one token to its latest, or to those cut back."""
        width = input_ids.shape[1]
        call = Call(object(), width)
        if self._latest is not None:
            running, seen = self._latest
            before = input_ids[:, :-1].to(seen.device)
            if width > running.prompt_width and torch.equal(before, seen[:, : width - 1]):
                call = running
        self._latest = call, input_ids.clone()
        return call
