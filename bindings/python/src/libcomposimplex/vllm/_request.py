"""Reads a request's options, which come from a client that the operator may not trust."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._config import config_path, config_text
from .._decoder import decoder_from_text
from .._errors import Error
from .._tensors import Plan
from ._limits import Limits, work

if TYPE_CHECKING:
    from vllm import SamplingParams

CONFIG_KEY = "composimplex"
METRICS_KEY = "composimplex_metrics"

_MAX_CONFIG_BYTES = 2**16
# Far above any use, and low enough that ln q times it stays finite.
_MAX_TEMPERATURE = 100
_OPERATORS_KEYS = "a request cannot set `backend` or `threads`"


@dataclass
class Request:
    plan: Plan | None
    """None if the options were bad, and yet the request reached a worker."""
    end_token: int
    temperature: float = 1.0
    metrics_label: str | None = None
    has_failed: bool = False


def read_request(
    params: SamplingParams, limits: Limits, *, penalties_come_after: bool
) -> Request | None:
    """None for a request with no config. Raises ValueError if it must be refused."""
    extra = params.extra_args or {}
    config, label = extra.get(CONFIG_KEY), extra.get(METRICS_KEY)
    if config is None:
        return None
    try:
        plan = _plan(_text(config))
        if (asked := work(plan)) > limits.max_work:
            raise ValueError(
                f"the config asks for {asked:,} units of work for each token, and this server "
                f"allows {limits.max_work:,}: use a smaller `top_k`, or fewer `steps` or rules"
            )
        _refuse_reshaping(params, plan, penalties_come_after)
        if label is not None and (not isinstance(label, str) or params.n != 1):
            raise ValueError(f"{METRICS_KEY} must be a string, on a request with n=1")
    except (Error, ValueError) as error:
        raise ValueError(f"{CONFIG_KEY}: {error}") from None
    return Request(plan, end_token(params), params.temperature or 1.0, label)


def end_token(params: SamplingParams) -> int:
    if params.eos_token_id is not None:
        return int(params.eos_token_id)
    return int(min(params.all_stop_token_ids, default=0))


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
def _plan(text: bytes) -> Plan:
    plan = Plan(decoder_from_text(text))
    if plan.config["backend"] != "auto" or plan.config["threads"] != 0:
        raise ValueError(_OPERATORS_KEYS)
    return plan


def _refuse_reshaping(params: SamplingParams, plan: Plan, penalties_come_after: bool) -> None:
    neutral = {"top_k": 0, "top_p": 1, "min_p": 0}
    if penalties_come_after:
        neutral |= {"repetition_penalty": 1, "frequency_penalty": 0, "presence_penalty": 0}
    # A `top_k` of -1 is off too.
    given = {name: getattr(params, name) for name in neutral} | {"top_k": max(params.top_k, 0)}
    if wrong := [name for name in neutral if given[name] != neutral[name]]:
        raise ValueError(
            f"vLLM would apply {', '.join(f'{name}={given[name]}' for name in wrong)} after the "
            f"decoder. Send {', '.join(f'{name}={neutral[name]}' for name in wrong)}, and put "
            "what you want in the config. (A server takes its defaults from the model, unless it "
            "runs with --generation-config vllm.)"
        )
    if params.temperature == 0 and not (plan.takes_mode or plan.config["temperature"] == 0):
        raise ValueError(
            "at temperature=0 vLLM would take the mode of q. Send temperature=1, or say "
            "`chooser: argmax` in the config"
        )
    if params.temperature > _MAX_TEMPERATURE:
        raise ValueError("send temperature=1, and put the temperature that you want in the config")
