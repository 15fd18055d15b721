"""What the operator decides."""

import os
from dataclasses import dataclass

# Work is counted at this vocabulary, so that a cap means the same for every model.
WORK_VOCAB = 2**18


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

    def true_vocab(self, width: int) -> int:
        return min(self.vocab or width, width)


def _setting(name: str) -> int | None:
    value = os.environ.get(name, "")
    if value and not (value.isdecimal() and int(value) > 0):
        raise ValueError(f"{name} must be a whole number above 0, but is {value!r}")
    return int(value) if value else None
