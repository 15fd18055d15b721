"""Ends a request whose row failed. A processor cannot fail one request, only choose its tokens."""

from __future__ import annotations

import functools
import logging
from collections import deque
from collections.abc import Hashable
from typing import TYPE_CHECKING

from vllm.tokenizers import cached_tokenizer_from_config

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig

logger = logging.getLogger("libcomposimplex.vllm")

FAILED = "\uffff"
"""The `stop_reason` of a request whose logits could not be solved.

A failed request spells it, and admission adds it to the stop strings. Where vLLM allows none, or no
more, it ends the request's text instead. Unicode keeps it out of other text, and a longer string
would make vLLM hold back every stream by its length.
"""

_REMEMBERED = 1024


class Endings:
    """What the endings in one worker share."""

    def __init__(self, vllm_config: VllmConfig) -> None:
        self._vllm_config = vllm_config
        # The identity and first step of each recent ending. A preempted request comes back as a new
        # one, and finds its ending here.
        self.begun: deque[tuple[Hashable, int]] = deque(maxlen=_REMEMBERED)

    @functools.cached_property
    def spelling(self) -> list[int]:
        """The tokens of `FAILED`, if it has any. The tokenizer is loaded at the first failure."""
        try:
            if tokenizer := cached_tokenizer_from_config(self._vllm_config.model_config):
                tokens = tokenizer.encode(FAILED, add_special_tokens=False)
                return list(tokens) if FAILED in tokenizer.decode(tokens) else []
        except Exception:
            logger.exception("Without a tokenizer, a failed request ends with its end token")
        return []


class Ending:
    """Forces the tokens that end one request after a failure.

    vLLM discards some rows, so a failure counts only once its forced token comes back.
    """

    def __init__(self, params: SamplingParams, identity: Hashable, shared: Endings) -> None:
        self._params, self._identity, self._shared = params, identity, shared
        self._is_new, self._is_logged = True, False
        self.has_begun = False
        self._first_step = 0
        self._tokens: list[int] = []

    def begin(self, step: int, reason: str) -> None:
        if not self._is_logged:
            logger.error("Ending a request whose logits could not be solved: %s", reason)
            self._is_logged = True
        self._shared.begun.append((self._identity, step))
        self._start_at(step)

    def resume(self, step: int, previous_token: int) -> None:
        """Takes the request's first row in a batch, and forgets a failure that vLLM discarded."""
        if self._is_new and step > 0:
            for identity, first_step in self._shared.begun:
                spelt = step - first_step
                if identity == self._identity and 0 < spelt <= len(self._shared.spelling):
                    self._start_at(first_step)
        self._is_new = False
        if self.has_begun:
            self.has_begun = step > self._first_step and previous_token == self.token(step - 1)

    def token(self, step: int) -> int:
        return self._tokens[(step - self._first_step) % len(self._tokens)]

    def _start_at(self, step: int) -> None:
        params, spelling = self._params, self._shared.spelling
        # Under `ignore_eos` there may be no end token, and `min_tokens` can delay a stop string. So
        # `token` repeats these until the request stops.
        ends = [params.eos_token_id, *(params.stop_token_ids or ())]
        end = [token for token in ends if token is not None][:1]
        self._tokens = spelling + end or [min(params.all_stop_token_ids, default=0)]
        self.has_begun, self._first_step = True, step
