"""Keeps a sampler in step with its request, for spread draws, Mirostat and adaptive-p.

vLLM does not say which rows it keeps: it discards those of a chunked prefill and of rejected drafts.
So a draw moves the state only once its token comes back in the request's sequence.
"""

from __future__ import annotations

import copy
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .._sampler import Sampler
from ._options import Options

if TYPE_CHECKING:
    from vllm.config import VllmConfig

# vLLM resumes a preempted request before it starts new ones, unless they have a higher priority.
_KEPT_BATCHES = 4


class StateLostError(Exception):
    """The request's tokens are not those that its sampler drew."""


def new_sampler(options: Options) -> Sampler:
    if member := options.member:
        return Sampler.spread(options.decoder, member.seed, member.index, member.count)
    return Sampler(options.decoder, options.seed)


@dataclass
class State:
    step: int
    """That of the first sampler."""
    samplers: list[Sampler]
    """One for each of the request's rows in its latest batch."""
    draws: list[int]
    """What they drew."""

    def start_batch(self, step: int, latest: NDArray[Any]) -> Sampler:
        """The sampler for the first row, given the end of the request's sequence."""
        kept = step - self.step
        came_back = latest[len(latest) - kept :].tolist()
        if not 0 <= kept <= len(self.draws) or came_back != self.draws[:kept]:
            raise StateLostError("vLLM did not keep the tokens that the sampler drew")
        sampler = self.samplers[max(kept - 1, 0)]
        if kept:
            sampler.accept(self.draws[kept - 1])
        self.step, self.samplers, self.draws = step, [sampler], []
        return sampler

    def after_draft(self, drafts: int, draft: int) -> Sampler | None:
        """The sampler for the row after that many drafts. None if vLLM will reject one of them."""
        if self.draws[drafts - 1 :] != [draft]:
            return None
        sampler = copy.copy(self.samplers[-1])
        sampler.accept(draft)
        self.samplers.append(sampler)
        return sampler


class States:
    """Those in use lately. vLLM adds a preempted request as a new one, and no row is run again."""

    def __init__(self, vllm_config: VllmConfig) -> None:
        self._vllm_config = vllm_config
        self._by_last_use: dict[Hashable, State] = {}

    def open(self, options: Options, identity: Hashable, step: int, tokens: NDArray[Any]) -> State:
        """For a request that has just been added, with all of its tokens."""
        if step == 0:
            sampler = new_sampler(options)
            sampler.extend(tokens, role="prompt")
            return State(0, [sampler], [])
        if state := self._by_last_use.get(identity):
            settled = tokens[: len(tokens) - (step - state.step)]
            if state.samplers[0].tokens == settled.tolist():
                return state
        raise StateLostError("its sampler's state was dropped while the request was preempted")

    def use(self, identity: Hashable, state: State) -> None:
        self._by_last_use.pop(identity, None)
        self._by_last_use[identity] = state
        if len(self._by_last_use) > _KEPT_BATCHES * self._vllm_config.scheduler_config.max_num_seqs:
            del self._by_last_use[next(iter(self._by_last_use))]
