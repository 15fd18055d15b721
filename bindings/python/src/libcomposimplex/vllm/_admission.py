"""In the front end: refuses what is bound to fail, and writes down what the workers must know.

vLLM copies a request's parameters right after this, and has no later hook. So the changes here are
made on the caller's object, and each admission first undoes those of the one before.
"""

from __future__ import annotations

import secrets
from typing import TYPE_CHECKING, Any

import numpy as np

from .._batch import run
from .._errors import Error
from ._decoders import FILTERS, PENALTIES
from ._ending import FAILED
from ._engine import Engine, admitting_engine
from ._limits import Limits
from ._options import (
    CONFIG_KEY,
    NOTES_KEY,
    SPREAD_KEY,
    Options,
    later_settings,
    notes,
    read_options,
    wants_decoder,
)
from ._state import new_sampler

if TYPE_CHECKING:
    from vllm import SamplingParams


class _Numbering(int):
    """A seed that is set only so that vLLM numbers the children of `n`: it adds each one's index."""


def admit(params: SamplingParams, *, penalties_come_after: bool) -> None:
    """Raises ValueError if the request must be refused."""
    if isinstance(params.seed, _Numbering):
        params.seed = None
    if params.stop and FAILED in params.stop:
        params.stop = [text for text in params.stop if text != FAILED]
    if not wants_decoder(params):
        return
    engine, limits = admitting_engine(), Limits.from_environment()
    try:
        if (params.extra_args or {}).get(SPREAD_KEY) == 1:
            _number_children(params)
        if params.skip_clone:
            _move_later_settings(params, penalties_come_after)
        options = read_options(params, limits, penalties_come_after=penalties_come_after)
        _refuse_what_a_draw_would_defeat(params, options, engine)
        _try_a_row(params, options, limits.true_vocab(engine.vocab))
    except (Error, ValueError) as error:
        raise ValueError(f"{CONFIG_KEY}: {error}") from None
    if options.keeps_state:
        # With a child's number, this finds its state when it comes back after a preemption.
        _note(params, ticket=secrets.randbits(63))
        if options.member is None:
            _number_children(params)
    # vLLM allows no stop string without text, or when the input is streamed.
    if params.detokenize and not engine.input_is_streamed:
        params.stop = [*(params.stop or []), FAILED]


def _note(params: SamplingParams, **entries: Any) -> None:
    extra = params.extra_args or {}
    # Without the deep copy, the prompts of one HTTP request would share the dict.
    params.extra_args = dict(extra) if params.skip_clone else extra
    params.extra_args[NOTES_KEY] = notes(params) | entries


def _number_children(params: SamplingParams) -> None:
    """A worker sees each child with n=1, and with the parent's seed plus its index."""
    seed, first_child = params.seed, params.seed or 0
    if seed is None:
        seed = secrets.randbits(64)
        params.seed = _Numbering(0) if params.n > 1 else None
    _note(params, parent=[seed % 2**64, first_child, params.n])


def _move_later_settings(params: SamplingParams, penalties_come_after: bool) -> None:
    """The decoder applies them, so vLLM must not. `skip_clone` says that no caller will notice."""
    moved = later_settings(params, penalties_come_after)
    moved.pop("top_k", None)
    for name in moved:
        setattr(params, name, float((FILTERS | PENALTIES)[name]))
    if moved:
        _note(params, moved=notes(params).get("moved", {}) | moved)


def _refuse_what_a_draw_would_defeat(
    params: SamplingParams, options: Options, engine: Engine
) -> None:
    if options.draws_for is None:
        return
    reason = f"with {options.draws_for} the library draws each token"
    if engine.reports_processed_logprobs and params.num_logprobs is not None:
        raise ValueError(f"{reason}, so this engine's processed logprobs would all be 0")
    if engine.watermarks and params.watermarking is not False:
        raise ValueError(f"{reason}, so there can be no watermark: send watermarking=False")
    for name in ("thinking_token_budget", "trace_decode_token_ids"):
        if options.keeps_state and getattr(params, name) is not None:
            raise ValueError(f"{reason}, and cannot follow those that {name} forces")


def _try_a_row(params: SamplingParams, options: Options, vocab: int) -> None:
    """Finds what fails whatever the logits: an id past the vocabulary, or no token left."""
    # Without a list, one more token than the config names is enough for one to be free.
    allowed = params.allowed_token_ids or range(min(vocab, len(options.decoder.named_tokens) + 1))
    ids = np.unique(np.array(allowed, np.int32))
    logits = np.zeros(len(ids), np.float32)
    sampler = new_sampler(options)
    run([sampler], logits, vocab=vocab, candidates=ids, token=True, backend="cpu", threads=1)
