"""The settings under which `generate` would not sample q, and the values that switch them off."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from transformers import LogitsProcessor
from transformers.generation.configuration_utils import BaseWatermarkingConfig

from ._call import Generation, is_about_to_batch_continuously, running_call

# These settings choose tokens by another method than sampling the processor's row.
_SEARCHES: dict[str, Any] = {"num_beams": 1, "assistant_ensemble_weight": None}
# These act on the processor's row, but cannot change the token if it has only one.
_DRAW: dict[str, Any] = {
    "do_sample": True,
    "temperature": 1.0,
    "top_k": 0,
    "top_p": 1.0,
    "top_h": None,
    "min_p": 0.0,
    "typical_p": 1.0,
    "epsilon_cutoff": 0.0,
    "eta_cutoff": 0.0,
}
# These change the logits before the processor sees them, which a caller may well intend.
_EDITS: dict[str, Any] = {
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "exponential_decay_length_penalty": None,
    "guidance_scale": 1.0,
    "sequence_bias": None,
}
PLAIN_SAMPLING = {
    **(_SEARCHES | _DRAW | _EDITS),
    # With None, `generate` does not even run these.
    "min_p": None,
    "guidance_scale": None,
    # Renormalising would turn a drawn token's ln q into 0.
    "renormalize_logits": False,
}


_DROPPED = (
    'with cache_implementation="paged", Transformers drops libcomposimplex\'s processor and would '
    "sample unfiltered: use another cache"
)


def refuse_what_would_change_q(generation: Generation, *, leaves_one_token: bool) -> None:
    """Raises ValueError unless `generate` will sample and report the processor's row unchanged."""
    config = generation.config
    later = _DRAW
    if leaves_one_token:
        later = {"renormalize_logits": False} | ({"temperature": 1.0} if config.do_sample else {})
        later = later if config.output_scores else {}
    inherited = {name: off for name, off in _EDITS.items() if generation.inherits(name)}
    offending = [
        f"{name}={value!r}"
        for name, off in (_SEARCHES | later | inherited).items()
        # None is off for all but `do_sample`, where it means greedy.
        if (value := getattr(config, name, None)) != off and (value is not None or off is True)
    ]
    if not isinstance(config.watermarking_config, _NoWatermark | None):
        if generation.inherits("watermarking_config"):
            offending.append("the model's watermarking_config")
        elif leaves_one_token:
            raise ValueError("the library chooses each token here, so there can be no watermark")
    if offending:
        advice = (
            "Pass it **generate_arguments(processor), and give the decoder any sampling settings"
        )
        if (config.num_beams or 1) > 1:
            advice += ". For beams, use libcomposimplex.BeamSearch"
        raise ValueError(
            f"generate would not follow the decoder's distribution with {', '.join(offending)}. "
            f"{advice}"
        )


@dataclass
class _NoWatermark(BaseWatermarkingConfig):
    """A watermark config that does nothing but replace the model's, and refuse continuous batching.

    That route drops `logits_processor`, but every route of `generate` uses the watermark config.
    """

    def validate(self) -> None:
        # Refuse early: by the time that continuous batching looks at its processors, it has changed
        # the model's attention for good.
        if is_about_to_batch_continuously():
            raise ValueError(_DROPPED)

    def construct_processor(self, *_: object) -> LogitsProcessor:
        call = running_call()
        if call and call.asker == "model" and call.generation and call.generation.has_watermark():
            warnings.warn(
                "generate_arguments switches off this generation config's watermark, which would "
                'change q. Set its "watermarking_config" to the watermark to keep that, or to None '
                "to do without.",
                stacklevel=1,
            )
        return _RefusesContinuousBatching()


class _RefusesContinuousBatching(LogitsProcessor):
    @property
    def supports_continuous_batching(self) -> bool:  # type: ignore[override]
        # Continuous batching asks this of each processor as it starts, under `generate_batch` too.
        raise ValueError(_DROPPED)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        return scores
