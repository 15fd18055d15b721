"""The logits processor."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import LogitsProcessor

from .._arrays import Array, Integers, as_numpy
from .._batch import run
from .._config import Config
from .._decoder import Decoder, as_decoder
from .._errors import RowError, Status
from .._results import METRICS
from .._sampler import Sampler
from .._tensors import NO_TOKENS, Row, Solver, real_tokens, try_plain_solve
from ._call import Call, OwnLoop, running_call
from ._sequences import Draws, Sequence


class DecoderProcessor(LogitsProcessor):
    """Turns scores into ln q. Give it to `generate` through `generate_arguments`.

    Args:
        decoder: A decoder, or its config.
        vocab: The true vocabulary, such as `len(tokenizer)`, if the model's output is wider.
        attention_mask: The prompts' mask, so that the penalties do not see left padding. Inside
            `generate` it is that call's by default.
        seeds: One for each sequence, or for each spread group. The library then draws, so a
            sequence does not depend on torch's generator or its place in the batch.
        metrics: Whether to record `metrics`.
        spread: True makes each prompt's `num_return_sequences` a spread group, whose members repeat
            each other less. A number makes a group of every so many neighbouring sequences.
        indices: Which member each sequence is, if the batch is not whole groups in order. `spread`
            is then the size of a group, and `seeds` has each sequence's group's.

    The library also draws under `spread`, Mirostat and adaptive-p. Where it draws, it leaves that
    token alone in the scores. Then, or with `metrics`, it serves one call of `generate` at a time.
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
        spread: bool | int = False,
        indices: Integers | None = None,
    ) -> None:
        self._decoder = as_decoder(decoder)
        self._vocab = vocab
        self._padding = None if attention_mask is None else _left_padding(attention_mask)
        self._draws = Draws(seeds, spread, indices)
        self._wants_metrics = metrics
        self.reset()

    def reset(self) -> None:
        """Takes the next ids for a prompt. Only a loop of your own needs it, not `generate`."""
        self._own_loop = OwnLoop()
        self._start(None)

    def _start(self, identity: object) -> None:
        self._identity = identity
        self._recorded: list[list[list[float]]] = []
        self._sequences: list[Sequence] = []

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the settings and the metrics, and no part in a generation under way."""
        kept = ("_decoder", "_vocab", "_padding", "_draws", "_wants_metrics", "_recorded")
        return {name: getattr(self, name) for name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.reset()
        vars(self).update(state)
        self._recorded = list(self._recorded)
        if "_plan" in state:  # From release 1.0.
            self._decoder, self._draws = state["_plan"].decoder, Draws(state["_seeds"])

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
        has_state = bool(self._draws.spread) or needs.sampler
        # A draft is checked against our answer for the model, so it need not follow q.
        if call and (call.asker == "prompt_lookup" or (call.asker == "drafter" and has_state)):
            return self._with_bans_alone(scores, vocab)
        # `generate` keeps the tensor that it passes in, and returns it as the raw logits.
        logits = scores.detach().contiguous()
        log_q = torch.empty_like(logits)
        follows_steps = has_state or self._draws.seeds is not None or self._wants_metrics
        is_plain = not (follows_steps or needs.history or needs.choice)
        if is_plain and try_plain_solve(self._decoder, logits, vocab, log_q):
            return log_q

        if call is None and (follows_steps or needs.prompt_length):
            call = self._own_loop.call(input_ids)
        call = call or Call(None, input_ids.shape[1])
        if follows_steps and call.identity is not self._identity:
            self._start(call.identity)
        step = max(0, input_ids.shape[1] - call.prompt_width)
        if has_state:
            rows = self._rows_of_samplers(input_ids, vocab, call)
        else:
            rows = self._plain_rows(input_ids, len(scores), vocab, call, step)
        solver = Solver(logits, vocab, self._wants_metrics, out=log_q)
        solver.solve(rows)
        if solver.failures:
            raise solver.failures[0][1]
        for index, sequence in enumerate(self._sequences):
            sequence.drawn = solver.tokens[index]
        if self._wants_metrics and call.asker == "model":
            # After a rejected draft the step goes back.
            self._recorded[step:] = [[solver.metrics[row.index] for row in rows]]
        return log_q

    def _plain_rows(
        self, input_ids: torch.Tensor, count: int, vocab: int, call: Call, step: int
    ) -> list[Row]:
        seeds = [None] * count if self._draws.seeds is None else self._draws.seeds_for(count)
        histories = [(NO_TOKENS, 0)] * count
        if window := self._decoder.needs(vocab).history:
            padding = self._padding_of_each(count, call)
            histories = _histories(input_ids, padding, call.prompt_width, window, vocab)
        return [
            Row(index, self._decoder, history, seeds[index], step, prompt_length)
            for index, (history, prompt_length) in enumerate(histories)
        ]

    def _rows_of_samplers(self, input_ids: torch.Tensor, vocab: int, call: Call) -> list[Row]:
        if not self._sequences:
            count, prompts = len(input_ids), as_numpy(input_ids[:, : call.prompt_width])
            samplers = self._draws.samplers(self._decoder, count, call)
            starts = self._padding_of_each(count, call)
            self._sequences = [
                Sequence(sampler, real_tokens(prompt[start:], vocab))
                for sampler, prompt, start in zip(samplers, prompts, starts, strict=True)
            ]
        outputs = input_ids[:, call.prompt_width :].tolist()
        for sequence, output in zip(self._sequences, outputs, strict=True):
            sequence.follow(output, vocab)
        return [Row(i, self._decoder, sampler=s.sampler) for i, s in enumerate(self._sequences)]

    def _with_bans_alone(self, scores: torch.Tensor, vocab: int) -> torch.Tensor:
        """Prompt lookup passes made-up scores to learn what it must not draft, not to sample."""
        allowed = scores.clone()
        allowed[:, vocab:] = -torch.inf
        allowed[:, _banned_tokens(self._decoder, vocab)] = -torch.inf
        return allowed

    def _padding_of_each(self, count: int, call: Call) -> list[int]:
        padding = self._padding
        if padding is None:
            padding = [0] if call.attention_mask is None else _left_padding(call.attention_mask)
        copies, spare = divmod(count, len(padding))
        if spare:
            raise ValueError(f"attention_mask has {len(padding)} rows for {count} sequences")
        return [int(length) for length in padding for _ in range(copies)]


def _left_padding(attention_mask: Array) -> list[int]:
    return list(as_numpy(attention_mask).argmax(axis=1))


def _histories(
    input_ids: torch.Tensor, padding: list[int], prompt_width: int, window: int, vocab: int
) -> list[tuple[NDArray[Any], int]]:
    """Each row's latest `window` tokens, and how many of them are prompt.

    Left padding and placeholders do not count.
    """
    start = max(0, input_ids.shape[1] - window)
    ids = as_numpy(input_ids[:, start:])
    if start and len(real_tokens(ids.ravel(), vocab)) < ids.size:
        start, ids = 0, as_numpy(input_ids)
    histories = []
    for row, skipped in zip(ids, padding, strict=True):
        history = real_tokens(row[max(0, skipped - start) :], vocab)[-window:]
        output = real_tokens(row[max(0, prompt_width - start) :], vocab)
        histories.append((history, max(0, len(history) - len(output))))
    return histories


def _banned_tokens(decoder: Decoder, vocab: int) -> list[int]:
    """The tokens that cannot be drawn even as the only candidate."""
    named = real_tokens(decoder.named_tokens, vocab)[:, np.newaxis]
    samplers, logits = [Sampler(decoder, 0)] * len(named), np.zeros(named.shape, np.float32)
    try:
        run(samplers, logits, vocab=vocab, candidates=named)
    except RowError as error:
        return list(map(int, named[error.results.status == Status.EMPTY_SUPPORT, 0]))
    return []
