"""The settings that the server's operator gives in environment variables."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._named_regularizers import load
from .._regularizer import Regularizer

_REGULARIZERS = "COMPOSIMPLEX_VLLM_REGULARIZERS"


@dataclass(frozen=True)
class Limits:
    max_work: int | None
    threads: int
    vocab: int | None
    registry: str
    """The regularisers, as the operator wrote them."""
    regularizers: Mapping[str, Regularizer] = field(compare=False)

    @classmethod
    def from_environment(cls) -> "Limits":
        """Reads the variables, which the front end and the workers both inherit."""
        registry = os.environ.get(_REGULARIZERS, "")
        return cls(
            _setting("COMPOSIMPLEX_VLLM_MAX_WORK"),
            _setting("COMPOSIMPLEX_VLLM_THREADS") or 4,
            _setting("COMPOSIMPLEX_VLLM_VOCAB"),
            registry,
            _imported(registry),
        )

    def true_vocab(self, width: int) -> int:
        return min(self.vocab or width, width)


def _setting(name: str) -> int | None:
    value = os.environ.get(name, "")
    if value and not (value.isdecimal() and int(value) > 0):
        raise ValueError(f"{name} must be a whole number above 0, but is {value!r}")
    return int(value) if value else None


@functools.cache
def _imported(entries: str) -> dict[str, Regularizer]:
    found: dict[str, Regularizer] = {}
    for entry in filter(str.strip, entries.split(",")):
        name, _, reference = map(str.strip, entry.rpartition("="))
        if not name or name in found:
            raise ValueError(
                f"{_REGULARIZERS} takes name=module:function, with commas between and each name "
                f"once, but has {entry!r}"
            )
        try:
            found[name] = load(reference)
        except ValueError as error:
            raise ValueError(f"{_REGULARIZERS}: {error}") from error
    return found
