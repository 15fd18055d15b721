"""What the operator decides, and how a request's work is counted."""

import os
from dataclasses import dataclass

from .._tensors import Plan

# vLLM does not tell a processor the vocabulary when it admits a request, so count a large one.
_WHOLE_ROW = 2**18
# A pass costs about this much however few its tokens.
_SHORTEST_PASS = 64
_EXACT_SOLVER_PASSES = 50


@dataclass(frozen=True)
class Limits:
    max_work: int
    threads: int
    vocab: int | None

    @classmethod
    def from_environment(cls) -> "Limits":
        """The environment reaches the front end and the workers alike."""
        return cls(
            _setting("COMPOSIMPLEX_VLLM_MAX_WORK") or 4_000_000,
            _setting("COMPOSIMPLEX_VLLM_THREADS") or 4,
            _setting("COMPOSIMPLEX_VLLM_VOCAB"),
        )


def _setting(name: str) -> int | None:
    value = os.environ.get(name, "")
    if value and not (value.isdecimal() and int(value) > 0):
        raise ValueError(f"{name} must be a whole number above 0, but is {value!r}")
    return int(value) if value else None


def work(plan: Plan) -> int:
    """An estimate for one step: the sum, over the passes, of the tokens that each may visit."""
    config = plan.config
    tokens = _WHOLE_ROW
    total = len(plan.biased) + min(plan.window, _WHOLE_ROW)
    for rule in config["support"]:
        total += tokens
        if rule["type"] == "topm":
            tokens = max(_SHORTEST_PASS, min(tokens, int(rule["value"])))
    passes = 1
    if config["solver"] == "mirror_ascent":
        passes = config["optimizer"]["steps"]
    elif config["solver"] == "exact":
        passes = _EXACT_SOLVER_PASSES
    return total + tokens * passes
