"""The arguments that make `generate` sample from a decoder."""

from __future__ import annotations

from typing import Any

from transformers import LogitsProcessor, LogitsProcessorList

from .._config import Config
from .._decoder import Decoder
from ._processor import DecoderProcessor
from ._second import SecondModel
from ._settings import PLAIN_SAMPLING, _NoWatermark


def generate_arguments(
    decoder: DecoderProcessor | Decoder | Config,
    *before: LogitsProcessor,
    spread: bool = False,
    second: SecondModel | None = None,
) -> dict[str, Any]:
    """The arguments under which `generate` samples exactly q.

    They switch off Transformers' own temperature, filters, penalties and watermark. Its bans and
    forced tokens still run first, and then the processors in `before`, such as a grammar's.
    `spread` makes each prompt's sequences a spread group, and `second` gives a second row.
    """
    if not isinstance(decoder, DecoderProcessor):
        decoder = DecoderProcessor(decoder, spread=spread, second=second)
    elif spread or second is not None:
        raise ValueError(
            f"give `{'spread' if spread else 'second'}` to the DecoderProcessor itself"
        )
    return {
        **PLAIN_SAMPLING,
        "watermarking_config": _NoWatermark(),
        "logits_processor": LogitsProcessorList([*before, decoder]),
    }
