"""What the processors for both runners share. An exception here would stop the whole engine."""

from __future__ import annotations

import itertools
import random
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray

from .._device import Wish, leave_only
from .._placeholders import as_history, extra_ids
from .._sampler import Sampler
from .._tensors import Row, Solver
from . import _metrics
from ._comparison import ComparisonExtension, add_comparison
from ._ending import Ending, Endings
from ._engine import Engine, replica_seed
from ._limits import Limits
from ._options import NOT_ADMITTED, Options, notes, read_options, wants_decoder
from ._state import Samplers, StateLostError, go_to

if TYPE_CHECKING:
    from vllm import SamplingParams
    from vllm.config import VllmConfig

PADDING = -1


@dataclass(frozen=True)
class Layout:
    """The rows that may need solving, in the batch's order. The tensors are on the device."""

    indices: torch.Tensor
    """Each row's index in the logits, or -1 if it is to be left alone."""
    steps: torch.Tensor
    """For each row, how many tokens its request has generated before it."""
    tokens: torch.Tensor
    """The latest tokens of each row, end to end. A short sequence starts with `PADDING`."""
    lengths: list[int]
    """How many entries of `tokens` belong to each row."""


@dataclass(eq=False)
class Request:
    ending: Ending
    options: Options | None = None
    """None if the request is invalid, and reached a worker without being refused."""
    refusal: str = ""
    identity: Hashable = None
    sampler: Sampler | None = None
    extra_ids: int = 0
    """How many ids past the vocabulary the sampler's history uses for placeholders."""

    def tokens_wanted(self) -> int:
        """How many of the latest tokens a row needs. `Ending` always reads the last one."""
        if self.options is None:
            return 1
        if self.options.keeps_state and self.sampler is None:
            return sys.maxsize
        return max(1, self.options.needs.history)


@dataclass(frozen=True)
class _Row:
    number: int
    """Its place in the layout."""
    index: int
    """Its place in the logits."""
    request: Request
    step: int
    tokens: NDArray[Any]


class Core:
    def __init__(self, vllm_config: VllmConfig, *, penalties_come_after: bool) -> None:
        self._limits, self._engine = Limits.from_environment(), Engine.of(vllm_config)
        self._chance = random.Random(replica_seed(vllm_config))
        self._penalties_come_after = penalties_come_after
        self._records_metrics = _metrics.is_enabled(vllm_config)
        self._compares = _metrics.is_enabled(vllm_config, ComparisonExtension)
        self._endings = Endings(vllm_config)
        self._samplers = Samplers(vllm_config)

    def add(self, params: SamplingParams) -> Request | None:
        if not wants_decoder(params):
            return None
        identity = notes(params).get("ticket"), params.seed
        ending = Ending(params, identity, self._endings)
        try:
            options = read_options(
                params, self._limits, self._engine, penalties_come_after=self._penalties_come_after
            )
            if options.keeps_state and "ticket" not in notes(params):
                raise ValueError(NOT_ADMITTED)
            if options.draws_for and options.seed is None:
                options = replace(options, seed=self._seed(notes(params)))
        except Exception as error:  # noqa: BLE001
            return Request(ending, refusal=f"it should have been refused ({error})")
        return Request(ending, options, identity=identity)

    def _seed(self, noted: dict[str, Any]) -> int:
        """A seed for an unseeded request, which every tensor-parallel rank must compute alike.

        The children of `n` share one ticket, so a generator sets them apart. Every rank seeds that
        generator alike, and is given the same requests in the same order.
        """
        ticket: int = noted.get("ticket", 0)
        return ticket if noted.get("is_alone") else ticket ^ self._chance.getrandbits(64)

    def apply(self, logits: torch.Tensor, requests: Sequence[Request], layout: Layout) -> None:
        """Overwrites the layout's rows with ln q, or with the one token that is chosen.

        `requests` has the request of each row. The rows of one request are adjacent.
        """
        vocab = self._limits.true_vocab(logits.shape[1])
        wants_metrics = any(map(self._label, requests))
        # Copy the model's rows, since solving overwrites them.
        model_rows = logits[layout.indices, :vocab] if wants_metrics and self._compares else None
        solver = Solver(
            logits,
            vocab,
            wants_metrics,
            "cpu",
            self._limits.threads,
            wants_log_prob=self._engine.reports_processed_logprobs,
            wants_distributions=model_rows is not None,
        )
        wishes = [
            Wish(request.options.decoder, history) if request.options else None
            for request, history in zip(
                requests, torch.split(layout.tokens, layout.lengths), strict=True
            )
        ]
        described = layout.indices, layout.steps, layout.tokens.int()
        indices, steps, tokens = solver.fetch_ahead(layout.indices, wishes, *described)
        by_request: dict[Request, list[_Row]] = {}
        found = zip(indices.tolist(), requests, steps.tolist(), torch.split(tokens, layout.lengths))
        for number, (index, request, step, latest) in enumerate(found):
            if index >= 0:
                row = _Row(number, index, request, step, latest.numpy())
                by_request.setdefault(request, []).append(row)
        # A draft's row depends on how the one before it went. So the requests' first rows are
        # solved together, then their second rows, and so on.
        for drafts, rows in enumerate(itertools.zip_longest(*by_request.values())):
            self._solve(solver, list(filter(None, rows)), drafts, model_rows)

    def _solve(
        self, solver: Solver, rows: list[_Row], drafts: int, model_rows: torch.Tensor | None
    ) -> None:
        """Solves at most one row of each request: the row that follows `drafts` drafted tokens."""
        asked: list[tuple[_Row, Row]] = []
        for row in rows:
            request = row.request
            if drafts == 0:
                request.ending.resume(row.step, int(row.tokens[-1]))
            if request.ending.has_begun:
                continue
            if request.options is None:
                request.ending.begin(row.step, request.refusal)
                continue
            try:
                if question := self._question(row, request.options, solver.vocab, drafts):
                    asked.append((row, question))
            except Exception as error:  # noqa: BLE001
                request.ending.begin(row.step, str(error))

        failed = _failures(solver, [question for _, question in asked])
        solved = [(row, question) for row, question in asked if row.index not in failed]
        if model_rows is not None and solved:
            numbers = [row.number for row, _ in solved]
            add_comparison(solver, [question for _, question in solved], model_rows[numbers])
        for row, _ in asked:
            if row.index in failed:
                row.request.ending.begin(row.step, failed[row.index])
            elif (label := self._label(row.request)) is not None:
                _metrics.record(label, row.step, solver.metrics[row.index])
        for row in rows:
            if row.request.ending.has_begun:
                token = row.request.ending.token(row.step)
                leave_only(
                    solver.logits, [(row.index, token if 0 <= token < solver.vocab else 0, 0)]
                )

    def _question(self, row: _Row, options: Options, vocab: int, drafts: int) -> Row | None:
        """What to ask of the library. None if vLLM is sure to discard the row."""
        if options.keeps_state:
            return self._question_with_state(row, options, vocab, drafts)
        start = max(0, len(row.tokens) - options.needs.history)
        history = _history(row.tokens[start:], options, vocab)
        return Row(
            row.index,
            options.decoder,
            history,
            options.seed if options.draws_for else None,
            row.step,
            prompt_length=max(0, len(history) - row.step),
            extra_ids=extra_ids(history, vocab),
            scale=options.temperature,
        )

    def _question_with_state(
        self, row: _Row, options: Options, vocab: int, drafts: int
    ) -> Row | None:
        request = row.request
        if request.sampler is None:
            history = _history(row.tokens, options, vocab)
            request.sampler = self._samplers.open(options, request.identity, row.step, history)
            request.extra_ids = extra_ids(history, vocab)
        sampler = request.sampler
        self._samplers.use(request.identity, sampler)
        if go_to(sampler, row.step, int(row.tokens[-1])):
            extra, scale = request.extra_ids, options.temperature
            return Row(row.index, options.decoder, sampler=sampler, extra_ids=extra, scale=scale)
        if drafts:
            return None
        raise StateLostError("vLLM did not keep the tokens that the sampler drew")

    def _label(self, request: Request) -> str | None:
        return request.options.metrics_label if request.options and self._records_metrics else None


def _history(tokens: NDArray[Any], options: Options, vocab: int) -> NDArray[Any]:
    return as_history(tokens[tokens != PADDING], options.decoder, vocab)


def _failures(solver: Solver, rows: list[Row]) -> dict[int, str]:
    """Solves the rows, and returns the reason for each that failed, by index."""
    solver.failures.clear()
    try:
        solver.solve(rows)
    except Exception as error:  # noqa: BLE001
        return {row.index: repr(error) for row in rows}
    # A call's message is about its first bad row, and the others may differ.
    return {
        index: str(error) if index == indices[0] else f"it failed beside another ({error})"
        for indices, error in solver.failures
        for index in indices
    }
