"""Logits processors for vLLM. A request gives its config as `extra_args["composimplex"]`.

`DecoderProcessor` is for Model Runner V2. `LegacyDecoderProcessor` is for the runner before it, and
can be imported only while vLLM ships that.
"""

from ._ending import FAILED
from ._metrics import MetricsExtension, take_metrics
from ._v2 import DecoderProcessor

__all__ = ["FAILED", "DecoderProcessor", "MetricsExtension", "take_metrics"]


def __getattr__(name: str) -> type:
    if name != "LegacyDecoderProcessor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from ._legacy import LegacyDecoderProcessor
    except ModuleNotFoundError as error:
        if error.name != "vllm.v1.sample.logits_processor":
            raise
        raise ImportError("this vLLM has no legacy model runner: use DecoderProcessor") from error
    return LegacyDecoderProcessor
