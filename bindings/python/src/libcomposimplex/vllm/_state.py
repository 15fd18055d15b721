"""Keeps a sampler in step with its request, for spread draws, Mirostat and adaptive-p.

vLLM does not say which rows it keeps: it discards those of a chunked prefill and of rejected drafts.
So every row draws with `next`, and the row after it undoes the draws that did not come back.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .._pairing import give_prompt
from .._sampler import Sampler
from ._options import Options

if TYPE_CHECKING:
    from vllm.config import VllmConfig

# Samplers are kept for this many full batches. That is enough, since vLLM resumes a preempted
# request before it starts new ones, unless those have a higher priority.
_KEPT_BATCHES = 4


class StateLostError(Exception):
    """The request's tokens are not those that its sampler drew."""


def new_sampler(options: Options) -> Sampler:
    if member := options.member:
        return Sampler.spread(options.decoder, member.seed, member.index, member.count)
    return Sampler(options.decoder, options.seed)


def go_to(sampler: Sampler, step: int, previous_token: int) -> bool:
    """Takes back the draws from `step` on. False if it did not draw the token before that."""
    extra = sampler.length - sampler.prompt_length - step
    if extra < 0 or (step > 0 and sampler.latest(extra + 1)[0] != previous_token):
        return False
    sampler.undo(extra)
    return True


class Samplers:
    """The samplers that were used most recently.

    vLLM adds a preempted request as a new one and does not solve its earlier rows again, so its
    sampler has to be found here.
    """

    def __init__(self, vllm_config: VllmConfig) -> None:
        self._vllm_config = vllm_config
        self._by_last_use: dict[Hashable, Sampler] = {}

    def open(
        self, options: Options, identity: Hashable, step: int, tokens: NDArray[Any]
    ) -> Sampler:
        """The sampler for a request that vLLM has just added. `tokens` is its whole sequence."""
        if step == 0:
            sampler = new_sampler(options)
            give_prompt(sampler, tokens)
            return sampler
        kept = self._by_last_use.get(identity)
        if kept is None or kept.tokens[: len(tokens)] != tokens.tolist():
            raise StateLostError("its sampler's state was dropped while the request was preempted")
        return kept

    def use(self, identity: Hashable, sampler: Sampler) -> None:
        self._by_last_use.pop(identity, None)
        self._by_last_use[identity] = sampler
        if len(self._by_last_use) > _KEPT_BATCHES * self._vllm_config.scheduler_config.max_num_seqs:
            del self._by_last_use[next(iter(self._by_last_use))]
