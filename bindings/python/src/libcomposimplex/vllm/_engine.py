"""Finds out about the engine that is admitting a request."""

from __future__ import annotations

import inspect
from dataclasses import dataclass


@dataclass(frozen=True)
class Engine:
    """The defaults stand for an unknown engine."""

    vocab: int = 2**19
    """The default is twice the vocabulary of any model in common use."""
    reports_processed_logprobs: bool = False
    watermarks: bool = False
    input_is_streamed: bool = False


def admitting_engine() -> Engine:
    """vLLM tells `validate_params` nothing of the model, so look at the method that called it."""
    frame = inspect.currentframe()
    while frame is not None:
        caller = (frame.f_globals.get("__name__"), frame.f_code.co_name)
        if caller == ("vllm.v1.engine.input_processor", "process_inputs"):
            config = frame.f_locals["self"].vllm_config
            return Engine(
                config.model_config.get_vocab_size(),
                config.model_config.logprobs_mode.startswith("processed"),
                config.watermark_config is not None,
                bool(frame.f_locals.get("resumable")),
            )
        frame = frame.f_back
    return Engine()
