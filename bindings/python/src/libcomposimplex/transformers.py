"""A logits processor for Transformers' `generate`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import LogitsProcessor, LogitsProcessorList

from ._arrays import Array, Integers, as_numpy, integers
from ._config import Config
from ._decoder import Decoder, as_decoder
from ._results import METRICS
from ._tensors import NO_TOKENS, Plan, Row, Solver, solve_while_copying

__all__ = ["DecoderProcessor", "generate_arguments"]

# What `generate` would otherwise take from its defaults or from the model's generation config.
_PLAIN_SAMPLING = {
    "do_sample": True,
    "num_beams": 1,
    "temperature": 1.0,
    "top_k": 0,
    "top_p": 1.0,
    "top_h": None,
    "min_p": None,
    "typical_p": 1.0,
    "epsilon_cutoff": 0.0,
    "eta_cutoff": 0.0,
    "repetition_penalty": 1.0,
    "encoder_repetition_penalty": 1.0,
    "exponential_decay_length_penalty": None,
    "guidance_scale": None,
    "sequence_bias": None,
    "watermarking_config": None,
}


class DecoderProcessor(LogitsProcessor):
    """Turns scores into ln q. Give it to `generate` through `generate_arguments`.

    Args:
        decoder: A decoder, or its config.
        vocab: The true vocabulary, such as `len(tokenizer)`, if the model's output is wider.
        attention_mask: The prompts' mask, so that the penalties do not see left padding.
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
        self._plan = Plan(as_decoder(decoder))
        self._vocab = vocab
        self._padding = [0] if attention_mask is None else as_numpy(attention_mask).argmax(axis=1)
        self._seeds = None if seeds is None else integers(seeds, np.uint64, "seeds").ravel()
        self._wants_metrics = metrics
        self._recorded: list[list[list[float]]] = []
        self._prompt: torch.Tensor | None = None
        self._next_step = 0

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
        count = len(scores)
        seeds = [None] * count if self._seeds is None else self._seeds.tolist()
        if len(seeds) != count:
            raise ValueError(f"there are {len(seeds)} seeds for {count} sequences")
        step = self._step(input_ids) if self._seeds is not None or self._wants_metrics else 0
        histories = self._histories(input_ids) if self._plan.window else [NO_TOKENS] * count

        # `generate` keeps the tensor that it passes in, and returns it as the raw logits.
        vocab = scores.shape[1] if self._vocab is None else min(self._vocab, scores.shape[1])
        wants_only_q = self._seeds is None and not self._wants_metrics
        if wants_only_q and (log_q := solve_while_copying(self._plan, scores, vocab)) is not None:
            return log_q
        log_q = scores.detach().clone(memory_format=torch.contiguous_format)
        solver = Solver(log_q, vocab, self._wants_metrics)
        decoder = self._plan.decoder
        solver.solve([Row(i, decoder, histories[i], seeds[i], step) for i in range(count)])
        if solver.failures:
            raise solver.failures[0][1]
        if self._wants_metrics:
            self._recorded[step:] = [[solver.metrics[index] for index in range(count)]]
        return log_q

    def _step(self, input_ids: torch.Tensor) -> int:
        """How many tokens follow the prompt. Assisted generation can make that go back."""
        prompt = self._prompt
        if (
            prompt is None
            or input_ids.shape[1] - prompt.shape[1] > self._next_step
            or not torch.equal(input_ids[:, : prompt.shape[1]], prompt.to(input_ids.device))
        ):
            prompt = self._prompt = input_ids.clone()
        step = input_ids.shape[1] - prompt.shape[1]
        self._next_step = step + 1
        return step

    def _histories(self, input_ids: torch.Tensor) -> list[NDArray[Any]]:
        copies, spare = divmod(len(input_ids), len(self._padding))
        if spare:
            raise ValueError(
                f"attention_mask has {len(self._padding)} rows for {len(input_ids)} sequences"
            )
        start = max(0, input_ids.shape[1] - self._plan.window)
        recent = as_numpy(input_ids[:, start:])
        return [
            tokens[max(0, self._padding[index // copies] - start) :]
            for index, tokens in enumerate(recent)
        ]


def generate_arguments(
    decoder: DecoderProcessor | Decoder | Config, *before: LogitsProcessor
) -> dict[str, Any]:
    """The arguments under which `generate` samples exactly q.

    They switch off Transformers' own temperature, filters and penalties. The processors in
    `before`, such as a grammar's, run first.
    """
    processor = decoder if isinstance(decoder, DecoderProcessor) else DecoderProcessor(decoder)
    return {**_PLAIN_SAMPLING, "logits_processor": LogitsProcessorList([*before, processor])}
