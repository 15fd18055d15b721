"""The arguments that make `generate` sample from a decoder."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from transformers import LogitsProcessor, LogitsProcessorList
from transformers.generation.configuration_utils import BaseWatermarkingConfig

from .._config import Config
from .._decoder import Decoder
from ._call import running_call
from ._processor import DecoderProcessor

# What `generate` would otherwise take from its defaults or from the model's generation config.
_PLAIN_SAMPLING = {
    "do_sample": True,
    "num_beams": 1,
    "temperature": 1.0,
    "top_k": 0,
    "top_p": 1.0,
    "top_h": None,
    "min_p": None,
    "typical_p": 1.0,
    "epsilon_cutoff": 0.0,
    "eta_cutoff": 0.0,
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "exponential_decay_length_penalty": None,
    "guidance_scale": None,
    "sequence_bias": None,
}


def generate_arguments(
    decoder: DecoderProcessor | Decoder | Config, *before: LogitsProcessor, spread: bool = False
) -> dict[str, Any]:
    """The arguments under which `generate` samples exactly q.

    They switch off Transformers' own temperature, filters, penalties and watermark. Its bans and
    forced tokens still run first, and then the processors in `before`, such as a grammar's.
    `spread` makes each prompt's `num_return_sequences` a spread group.
    """
    if not isinstance(decoder, DecoderProcessor):
        decoder = DecoderProcessor(decoder, spread=spread)
    elif spread:
        raise ValueError("give `spread` to the DecoderProcessor itself")
    return {
        **_PLAIN_SAMPLING,
        "watermarking_config": _NoWatermark(),
        "logits_processor": LogitsProcessorList([*before, decoder]),
    }


@dataclass
class _NoWatermark(BaseWatermarkingConfig):
    """Replaces a watermark. Unlike `logits_processor`, it reaches every route of `generate`."""

    def validate(self) -> None:
        pass

    def construct_processor(self, *_: object) -> LogitsProcessor:
        call = running_call()
        if call is not None and call.wants_watermark and call.asker == "model":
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
        # Continuous batching asks this of each processor as it starts.
        raise ValueError(
            'with cache_implementation="paged", Transformers drops libcomposimplex\'s processor '
            "and would sample unfiltered: use another cache"
        )

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        return scores
