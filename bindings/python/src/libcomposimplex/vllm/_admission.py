"""In the front end: refuses what is bound to fail, and writes down what the workers must know.

vLLM copies a request's parameters right after this, and has no later hook. So the changes here are
made on the caller's object, and each admission first undoes those of the one before.
"""

from __future__ import annotations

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
    Options,
    later_settings,
    notes,
    read_options,
    wants_decoder,
)

if TYPE_CHECKING:
    from vllm import SamplingParams


def admit(params: SamplingParams, *, penalties_come_after: bool) -> None:
    """Raises ValueError if the request must be refused."""
    if params.stop and FAILED in params.stop:
        params.stop = [text for text in params.stop if text != FAILED]
    if not wants_decoder(params):
        return
    engine, limits = admitting_engine(), Limits.from_environment()
    try:
        if params.skip_clone:
            _move_later_settings(params, penalties_come_after)
        options = read_options(params, limits, penalties_come_after=penalties_come_after)
        _refuse_what_a_draw_would_defeat(params, options, engine)
        _try_a_row(params, options, limits.true_vocab(engine.vocab))
    except (Error, ValueError) as error:
        raise ValueError(f"{CONFIG_KEY}: {error}") from None
    # vLLM allows no stop string without text, or when the input is streamed.
    if params.detokenize and not engine.input_is_streamed:
        params.stop = [*(params.stop or []), FAILED]


def _note(params: SamplingParams, **entries: Any) -> None:
    extra = params.extra_args or {}
    # Without the deep copy, the prompts of one HTTP request would share the dict.
    params.extra_args = dict(extra) if params.skip_clone else extra
    params.extra_args[NOTES_KEY] = notes(params) | entries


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


def _try_a_row(params: SamplingParams, options: Options, vocab: int) -> None:
    """Finds what fails whatever the logits: an id past the vocabulary, or no token left."""
    # Without a list, one more token than the config names is enough for one to be free.
    allowed = params.allowed_token_ids or range(min(vocab, len(options.decoder.named_tokens) + 1))
    ids = np.unique(np.array(allowed, np.int32))
    logits = np.zeros(len(ids), np.float32)
    run(options.decoder, logits, vocab=vocab, candidates=ids, backend="cpu", threads=1)
