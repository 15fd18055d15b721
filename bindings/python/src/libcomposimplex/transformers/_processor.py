"""The logits processor."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import LogitsProcessor

from .._arrays import Array, Integers, as_numpy, integers
from .._batch import run
from .._config import Config
from .._decoder import Decoder, as_decoder
from .._errors import RowError, Status
from .._results import METRICS
from .._sampler import Sampler
from .._tensors import NO_TOKENS, Row, Solver, real_tokens
from ._call import Call, OwnLoop, running_call


class DecoderProcessor(LogitsProcessor):
    """Turns scores into ln q. Give it to `generate` through `generate_arguments`.

    Args:
        decoder: A decoder, or its config.
        vocab: The true vocabulary, such as `len(tokenizer)`, if the model's output is wider.
        attention_mask: The prompts' mask, so that the penalties do not see left padding. Inside
            `generate` it is that call's by default.
        seeds: One for each sequence. The library then draws, and leaves that token alone in the
            scores, so a sequence does not depend on torch's generator or its place in the batch.
        metrics: Whether to record `metrics`.

    With `seeds` or `metrics`, it serves one call of `generate` at a time.
    """

    supports_continuous_batching = False

    def __init__(
        self,
        decoder: Decoder | Config,
        *,
        vocab: int | None = None,
        attention_mask: Array | None = None,
        seeds: Integers | None = None,
        metrics: bool = False,
    ) -> None:
        self._decoder = as_decoder(decoder)
        self._vocab = vocab
        self._padding = None if attention_mask is None else _left_padding(attention_mask)
        self._seeds = None if seeds is None else integers(seeds, np.uint64, "seeds").ravel()
        self._wants_metrics = metrics
        self.reset()

    def reset(self) -> None:
        """Takes the next ids for a prompt. Only a loop of your own needs it, not `generate`."""
        self._own_loop = OwnLoop()
        self._identity: object = None
        self._recorded: list[list[list[float]]] = []

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the settings and the metrics, and no part in a generation under way."""
        settings = ("_decoder", "_vocab", "_padding", "_seeds", "_wants_metrics", "_recorded")
        return {name: getattr(self, name) for name in settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.reset()
        vars(self).update(state)
        self._recorded = list(self._recorded)
        if plan := vars(self).pop("_plan", None):  # From release 1.0.
            self._decoder = plan.decoder

    @property
    def metrics(self) -> dict[str, NDArray[np.float64]]:
        """Each metric in the latest call of `generate`, as an array of (steps, sequences).

        A sequence that has ended is recorded until all have, so cut each at its own length.
        """
        if not self._wants_metrics:
            raise ValueError("make the processor with metrics=True to record them")
        table = np.array(self._recorded) if self._recorded else np.empty((0, 0, len(METRICS)))
        return {name: table[:, :, column] for column, name in enumerate(METRICS)}

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        vocab = scores.shape[1] if self._vocab is None else min(self._vocab, scores.shape[1])
        needs, call = self._decoder.needs(vocab), running_call()
        if call is not None and call.asker == "prompt_lookup":
            return self._with_bans_alone(scores, vocab)
        if self._seeds is not None or self._wants_metrics:
            call = call or self._own_loop.call(input_ids)
            if call.identity is not self._identity:
                self._identity, self._recorded = call.identity, []
        step = 0 if call is None else max(0, input_ids.shape[1] - call.prompt_width)

        count = len(scores)
        seeds = [None] * count if self._seeds is None else self._seeds.tolist()
        if len(seeds) != count:
            raise ValueError(f"there are {len(seeds)} seeds for {count} sequences")
        histories = [NO_TOKENS] * count
        if needs.history:
            padding = self._padding_of_each(count, call)
            histories = _histories(input_ids, padding, needs.history, vocab)

        # `generate` keeps the tensor that it passes in, and returns it as the raw logits.
        logits = scores.detach().contiguous()
        log_q = torch.empty_like(logits)
        solver = Solver(logits, vocab, self._wants_metrics, out=log_q)
        solver.solve([Row(i, self._decoder, histories[i], seeds[i], step) for i in range(count)])
        if solver.failures:
            raise solver.failures[0][1]
        if self._wants_metrics and call is not None and call.asker == "model":
            # After a rejected draft the step goes back.
            self._recorded[step:] = [[solver.metrics[index] for index in range(count)]]
        return log_q

    def _with_bans_alone(self, scores: torch.Tensor, vocab: int) -> torch.Tensor:
        """Prompt lookup passes made-up scores to learn what it must not draft, not to sample."""
        allowed = scores.clone()
        allowed[:, vocab:] = -torch.inf
        allowed[:, _banned_tokens(self._decoder, vocab)] = -torch.inf
        return allowed

    def _padding_of_each(self, count: int, call: Call | None) -> list[int]:
        padding = self._padding
        if padding is None:
            mask = None if call is None else call.attention_mask
            padding = [0] if mask is None else _left_padding(mask)
        copies, spare = divmod(count, len(padding))
        if spare:
            raise ValueError(f"attention_mask has {len(padding)} rows for {count} sequences")
        return [int(length) for length in padding for _ in range(copies)]


def _left_padding(attention_mask: Array) -> list[int]:
    return list(as_numpy(attention_mask).argmax(axis=1))


def _histories(
    input_ids: torch.Tensor, padding: list[int], window: int, vocab: int
) -> list[NDArray[Any]]:
    """Each row's latest `window` tokens, not counting left padding and placeholders."""
    start = max(0, input_ids.shape[1] - window)
    ids = as_numpy(input_ids[:, start:])
    if start and len(real_tokens(ids.ravel(), vocab)) < ids.size:
        start, ids = 0, as_numpy(input_ids)
    return [
        real_tokens(row[max(0, skipped - start) :], vocab)[-window:]
        for row, skipped in zip(ids, padding, strict=True)
    ]


def _banned_tokens(decoder: Decoder, vocab: int) -> list[int]:
    """The tokens that cannot be drawn even as the only candidate."""
    named = real_tokens(decoder.named_tokens, vocab)[:, np.newaxis]
    samplers, logits = [Sampler(decoder, 0)] * len(named), np.zeros(named.shape, np.float32)
    try:
        run(samplers, logits, vocab=vocab, candidates=named)
    except RowError as error:
        return list(map(int, named[error.results.status == Status.EMPTY_SUPPORT, 0]))
    return []
