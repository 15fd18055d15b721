"""Makes a request's decoder, from a config that the operator may not trust."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from .._config import config_path, config_text
from .._decoder import Decoder, decoder_from_text
from ._limits import WORK_VOCAB

# vLLM's own settings, with the values that switch them off.
FILTERS = {"top_k": 0, "top_p": 1, "min_p": 0}
PENALTIES = {"repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}

_MAX_CONFIG_BYTES = 2**16
_OPERATORS_KEYS = "a request cannot set `backend` or `threads`"


def request_decoder(config: object, own: Mapping[str, float], temperature: float) -> Decoder:
    """The config's decoder, on the tokens that vLLM would keep with its `own` settings."""
    text = _text(config)
    return _joined(text, tuple(own.items()), temperature) if own else _decoder(text)


def _text(config: object) -> bytes:
    if not isinstance(config, str | Mapping):
        raise ValueError(f"a config is a dict, text or a preset, not {type(config).__name__}")  # noqa: TRY004
    if config_path(config):
        raise ValueError("a request cannot name a file: send the config itself")
    text = config_text(config)
    if len(text) > _MAX_CONFIG_BYTES:
        raise ValueError(f"the config has {len(text)} bytes, and the limit is {_MAX_CONFIG_BYTES}")
    # Merely making a decoder with `backend: gpu` starts the GPU, so look before parsing. Only an
    # escape could spell the word another way, and no config needs one.
    if b"gpu" in text.lower():
        raise ValueError(f'{_OPERATORS_KEYS}, or hold the word "gpu"')
    if b"\\" in text:
        raise ValueError("a request's config cannot hold a backslash or a character that needs one")
    return text


@functools.lru_cache(maxsize=256)
def _decoder(text: bytes) -> Decoder:
    decoder = decoder_from_text(text)
    needs = decoder.needs(WORK_VOCAB)
    if needs.backend != "auto" or needs.threads != 0:
        raise ValueError(_OPERATORS_KEYS)
    return decoder


@functools.lru_cache(maxsize=256)
def _joined(text: bytes, settings: tuple[tuple[str, float], ...], temperature: float) -> Decoder:
    config, own = _decoder(text).config, dict(settings)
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
    return Decoder(config)
