"""Makes a request's decoder, from a config that the operator may not trust."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._admission import Admission
from .._config import literal_text
from .._decoder import Decoder
from ._limits import Limits

# vLLM's own settings, with the values that switch them off.
FILTERS = {"top_k": 0, "top_p": 1, "min_p": 0}
PENALTIES = {"repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}

# The library's limit on any config. It replaces the limit on a client's text once the defaults are
# filled in, which makes the text longer.
_RESOLVED_BYTES = 2**20
_ANY_WORK = 2**64 - 1


@dataclass(frozen=True)
class Terms:
    """All that the admission of a config depends on."""

    limits: Limits
    vocab: int
    max_history: int | None
    end_tokens: frozenset[int]

    def admit(self, config: Mapping[str, Any] | str, **changes: int) -> Decoder:
        limits: dict[str, Any] = {"max_work": self.limits.max_work} | changes
        return Admission(
            self.vocab,
            regularizers=self.limits.regularizers,
            end_tokens=[token for token in self.end_tokens if 0 <= token < self.vocab],
            max_history=self.max_history,
            **limits,
        ).config(config)


def request_decoder(
    config: object, own: Mapping[str, float], temperature: float, terms: Terms
) -> Decoder:
    """The config's decoder, on the tokens that vLLM would keep with its `own` settings."""
    if not isinstance(config, str | Mapping):
        raise ValueError(f"a config is a dict, text or a preset, not {type(config).__name__}")  # noqa: TRY004
    text = config if isinstance(config, str) else literal_text(config).decode()
    return _decoder(text, tuple(own.items()), temperature if own else 1, terms)


def require_a_first_token(decoder: Decoder, allowed: Sequence[int], terms: Terms) -> None:
    """Checks a decoder against vLLM's own `allowed_token_ids`, which only vLLM applies."""
    config = decoder.config
    both = sorted(set(allowed).intersection(config.get("allowed_token_ids", allowed)))
    if not both:
        raise ValueError("vLLM's allowed_token_ids and the config's have no token in common")
    # The config can ban only tokens that it names, so one more than those shows whether any is
    # left.
    config["allowed_token_ids"] = both[: len(decoder.named_tokens) + 1]
    terms.admit(config, max_work=_ANY_WORK, max_text_bytes=_RESOLVED_BYTES)


@functools.lru_cache(maxsize=256)
def _decoder(
    text: str, own: tuple[tuple[str, float], ...], temperature: float, terms: Terms
) -> Decoder:
    if not own:
        return terms.admit(text)
    # The cap on work applies to the joined config, since vLLM's top-k can make a slow config quick.
    config = _joined(terms.admit(text, max_work=_ANY_WORK).config, dict(own), temperature)
    return terms.admit(config, max_text_bytes=_RESOLVED_BYTES)


def _joined(config: dict[str, Any], own: dict[str, float], temperature: float) -> dict[str, Any]:
    # vLLM runs min-p first, but the two commute, and top-k first lets the device select.
    config["support"][:0] = [
        {"type": name, "value": own[name], "temperature": temperature}
        for name in ("top_k", "min_p", "top_p")
        if name in own
    ]
    if penalties := {name: own[name] for name in PENALTIES if name in own}:
        if any(config[name] != off for name, off in PENALTIES.items()):
            raise ValueError(
                f"the legacy runner cannot apply vLLM's {', '.join(penalties)} beside the config's "
                "penalties: keep one set. (A server takes its defaults from the model, unless it "
                "runs with --generation-config vllm.)"
            )
        config |= {**penalties, "penalty_window": -1}
        if skipping := [kind for kind in ("presence", "frequency") if f"{kind}_penalty" in own]:
            config["penalties_skip_prompt"] = skipping
    return config
