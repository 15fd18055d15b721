"""What the processor must know about the engine that it runs in."""

from __future__ import annotations

import inspect
import random
import weakref
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from vllm import envs

if TYPE_CHECKING:
    from vllm.config import VllmConfig

_chance_by_front_end: weakref.WeakKeyDictionary[Any, random.Random] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Engine:
    """The engine's settings. The defaults are for `validate_params` called outside an engine."""

    vocab: int = 2**19
    """The default is twice the vocabulary of any model in common use."""
    max_length: int | None = None
    reports_processed_logprobs: bool = False
    watermarks: bool = False
    enforces_watermark: bool = False
    takes_stop_strings: bool = True
    end_tokens: frozenset[int] = frozenset()
    """The end tokens that the front end will add to a request's own after admission."""
    chance: random.Random = field(default_factory=random.SystemRandom)
    """Where a front end gets the seeds of unseeded requests."""

    @classmethod
    def of(cls, config: VllmConfig) -> Engine:
        """Raises ValueError for an engine that the processor cannot serve."""
        if envs.VLLM_USE_RUST_FRONTEND:
            raise ValueError(
                "vLLM's Rust front end does not let libcomposimplex check or prepare a request: "
                "set VLLM_USE_RUST_FRONTEND=0"
            )
        if config.parallel_config.enable_batch_sharded_sampling:
            raise ValueError(
                "under --enable-batch-sharded-sampling a request moves between workers, and "
                "libcomposimplex's state and failures cannot move with it: leave that option out"
            )
        model, watermark = config.model_config, config.watermark_config
        return cls(
            model.get_vocab_size(),
            model.max_model_len,
            model.logprobs_mode.startswith("processed"),
            watermark is not None,
            # vLLM 0.32 has no such setting.
            getattr(watermark, "enforce", False),
            not model.skip_tokenizer_init,
        )


def admitting_engine() -> Engine:
    """The engine that is admitting a request, found on the stack since vLLM does not pass it."""
    callers, frame = [], inspect.currentframe()
    while frame := frame and frame.f_back:
        callers.append(frame)
    # Only vLLM's own frames are read, since it is slow to copy a frame's variables.
    in_vllm = [f.f_locals for f in callers if f.f_globals.get("__name__", "").startswith("vllm.")]
    if not in_vllm:
        return Engine()
    owners = (names.get("self") for names in in_vllm)
    front_end = next((owner for owner in owners if hasattr(owner, "vllm_config")), None)
    if front_end is None:
        raise ValueError("libcomposimplex cannot find the engine's config in this version of vLLM")
    config = front_end.vllm_config
    engine = Engine.of(config)
    end_token = getattr(getattr(front_end, "tokenizer", None), "eos_token_id", None)
    if end_token is not None:
        engine = replace(engine, end_tokens=frozenset([end_token]))
    # Streamed input may have no stop string. If that cannot be ruled out, a request does without.
    if next((names["resumable"] for names in in_vllm if "resumable" in names), True):
        engine = replace(engine, takes_stop_strings=False)
    if config.parallel_config.distributed_executor_backend == "external_launcher":
        # Under torchrun each rank has a front end of its own, and all admit the same requests.
        if front_end not in _chance_by_front_end:
            _chance_by_front_end[front_end] = random.Random(replica_seed(config))
        engine = replace(engine, chance=_chance_by_front_end[front_end])
    return engine


def replica_seed(config: VllmConfig) -> str:
    """A seed that is the same for the ranks of one copy of the model, and differs between copies."""
    return f"{config.model_config.seed} {config.parallel_config.data_parallel_index}"
