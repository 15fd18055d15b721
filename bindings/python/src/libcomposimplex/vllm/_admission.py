"""Checks each request in vLLM's front end, and adds notes to it for the workers.

vLLM copies a request's parameters right after this, and has no later hook. So the changes are made
on the caller's own object. That may be used again, so each admission first undoes the changes of
the one before.
"""

from __future__ import annotations

import contextlib
from typing import Any

from vllm import SamplingParams
from vllm.exceptions import VLLMValidationError

from .._errors import Error
from ._decoders import FILTERS, PENALTIES, require_a_first_token
from ._ending import FAILED
from ._engine import Engine, admitting_engine
from ._limits import Limits
from ._options import (
    CONFIG_KEY,
    KEYS,
    METRICS_KEY,
    NOTES_KEY,
    SPREAD_KEY,
    later_settings,
    notes,
    read_options,
    seed_as_number,
    terms_for,
    wants_decoder,
)
from ._state import new_sampler


class _Numbering(int):
    """A stand-in seed. vLLM adds each child's index to it, which numbers the `n` children."""


def admit(params: SamplingParams, *, penalties_come_after: bool) -> None:
    """Raises ValueError if the request must be refused."""
    if isinstance(params.seed, _Numbering):
        params.seed = None
    if params.stop and FAILED in params.stop:
        params.stop = [text for text in params.stop if text != FAILED]
    for key in params.extra_args or ():
        if str(key).lower().startswith(CONFIG_KEY) and key not in KEYS:
            raise ValueError(
                f"unknown option {key!r}. Allowed: {CONFIG_KEY}, {METRICS_KEY}, {SPREAD_KEY}"
            )
    if not wants_decoder(params):
        return
    engine, limits = admitting_engine(), Limits.from_environment()
    try:
        if (params.extra_args or {}).get(SPREAD_KEY) == 1:
            _number_children(params, engine)
        if params.skip_clone:
            _move_later_settings(params, penalties_come_after)
        options = read_options(params, limits, engine, penalties_come_after=penalties_come_after)
        if params.allowed_token_ids:
            terms = terms_for(params, limits, engine)
            require_a_first_token(options.decoder, params.allowed_token_ids, terms)
        if options.member:
            # The library refuses a group that is too large, or whose decoder cannot be spread.
            new_sampler(options)
    except (Error, ValueError) as error:
        raise ValueError(f"{CONFIG_KEY}: {error}") from None
    if options.draws_for:
        # The ticket is a random number that identifies the request. With a child's seed, it finds
        # the sampler again after a preemption. It also seeds an unseeded request, so that all
        # workers draw alike.
        _note(params, ticket=engine.chance.getrandbits(63), is_alone=params.n == 1)
    if options.keeps_state and options.member is None:
        _number_children(params, engine)
    if params.detokenize and engine.takes_stop_strings:
        _add_stop_string(params)


def _add_stop_string(params: SamplingParams) -> None:
    """Adds `FAILED` to the stop strings, unless that would exceed vLLM's limit on their number.

    vLLM would notice only on the way to the engine, so a new `SamplingParams` checks it here.
    """
    stop = [*(params.stop or []), FAILED]
    with contextlib.suppress(VLLMValidationError):
        params.stop = SamplingParams(stop=stop, temperature=0).stop


def _note(params: SamplingParams, **entries: Any) -> None:
    extra = params.extra_args or {}
    # With `skip_clone` vLLM makes no deep copy, and the prompts of one HTTP request would share
    # this dict.
    params.extra_args = dict(extra) if params.skip_clone else extra
    params.extra_args[NOTES_KEY] = notes(params) | entries


def _number_children(params: SamplingParams, engine: Engine) -> None:
    """Notes what a worker needs to tell which of the request's `n` children it has.

    The worker sees each child with n=1, and with the parent's seed plus the child's index.
    """
    seed = params.seed
    if seed is None:
        seed = engine.chance.getrandbits(64)
        params.seed = _Numbering(0) if params.n > 1 else None
    _note(params, parent=[seed % 2**64, int(seed_as_number(params)), params.n])


def _move_later_settings(params: SamplingParams, penalties_come_after: bool) -> None:
    """Moves vLLM's filters and penalties into the notes, so that only the decoder applies them.

    Top-k stays, since applying it twice changes nothing. This is only for requests with
    `skip_clone`, whose caller does not use the parameters again.
    """
    moved = later_settings(params, penalties_come_after)
    moved.pop("top_k", None)
    for name in moved:
        setattr(params, name, float((FILTERS | PENALTIES)[name]))
    if moved:
        _note(params, moved=notes(params).get("moved", {}) | moved)
