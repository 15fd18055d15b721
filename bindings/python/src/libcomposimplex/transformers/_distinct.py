"""Distinct samples in one call, by the library's stochastic beam search."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .._arrays import Array, Integers, token_list
from .._batch import run
from .._beam import BeamSearch, FinishedSequence
from .._config import Config
from .._decoder import Decoder, as_decoder
from .._errors import RowError, Status
from .._pairing import obstacle_to_distinct
from .._results import Results
from ._batch import Tokens, prompts_in
from ._second import Pair, Second, SecondModel, check_pairing
from ._sequences import Draws

Measure = Callable[[Results, torch.Tensor, torch.Tensor], NDArray[np.float64]]
"""Takes a step's metrics, logits and ln q, and gives some figures for each row."""


def generate_distinct(
    model: Any,
    decoder: Decoder | Config,
    input_ids: Array,
    attention_mask: Array | None = None,
    *,
    num_samples: int,
    max_new_tokens: int,
    seeds: Integers | None = None,
    eos_token_id: int | Integers | None = None,
    stop: Callable[[list[int]], bool] | None = None,
    vocab: int | None = None,
    second: SecondModel | None = None,
) -> list[list[FinishedSequence]]:
    """For each prompt, different completions: an exact sample of q without replacement.

    They are in the order drawn, so the first few are what a smaller `num_samples` gives. There are
    fewer if the decoder allows fewer. Of the model's generation config, only the end tokens apply.

    Args:
        model: A causal language model.
        decoder: A decoder, or its config. It may not use Mirostat, adaptive-p or `chooser: argmax`.
            A custom regulariser gets the prompt's index as its `row`.
        input_ids: The prompts, of the shape (prompts, tokens).
        attention_mask: Marks their padding, which may be on either side.
        num_samples: How many completions each prompt gets, up to 4,096.
        max_new_tokens: The most tokens in a completion.
        seeds: One for each prompt. By default they come from torch's generator.
        eos_token_id: The tokens that end a completion, in place of the model's.
        stop: Takes a completion's tokens so far, and says whether it ends there.
        vocab: The true vocabulary, such as `len(tokenizer)`, if the model's output is wider.
        second: For a decoder that reads a second row.
    """
    if num_samples < 1 or max_new_tokens < 1:
        raise ValueError(
            f"num_samples and max_new_tokens must be 1 or more, not {num_samples}, {max_new_tokens}"
        )
    if eos_token_id is None:
        eos_token_id = model.generation_config.eos_token_id
    ends = set(token_list([] if eos_token_id is None else eos_token_id, "eos_token_id").tolist())
    decoder, prompts = as_decoder(decoder), prompts_in(input_ids, attention_mask)
    check_pairing(decoder, second)
    seconds = [None] * len(prompts) if second is None else second._beside(prompts)
    searches = [
        Search(prompt, seed, num_samples, max_new_tokens, ends, stop, beside)
        for prompt, seed, beside in zip(
            prompts, Draws(seeds).seeds_for(len(prompts), "prompts"), seconds, strict=True
        )
    ]
    complete(searches, model, decoder, vocab)
    return [[sequence for sequence, _ in search.samples()] for search in searches]


@dataclass(frozen=True)
class _Beam:
    tokens: Tokens
    sums: Any
    """The figures of a `Measure`, added up over its steps."""
    has_ended: bool = False


class Search:
    """The samples of one prompt.

    The library's search knows only end tokens, and `stop` may go by several tokens. So it gets one
    more token than the model has, which ends a sequence, and is all that a completed one can take.
    It is given ln q in place of the decoder, which therefore never meets that token.
    """

    def __init__(
        self,
        prompt: Tokens,
        seed: int,
        width: int,
        max_tokens: int,
        end_tokens: Collection[int],
        stop: Callable[[list[int]], bool] | None,
        second: Second | None,
    ) -> None:
        self.prompt, self.second, self._seed, self._width = prompt, second, seed, width
        self._max_tokens, self._end_tokens, self._stop = max_tokens, end_tokens, stop
        self._beams = [_Beam((), 0)]
        self._sums: dict[Tokens, Any] = {}

    def start(self, vocab: int) -> None:
        self._search = BeamSearch(
            self._width, self._max_tokens + 1, end_tokens=[vocab], seed=self._seed
        )

    @property
    def outputs(self) -> list[Tokens]:
        """The tokens so far of each beam that needs a row for the next step."""
        return [beam.tokens for beam in self._beams if not beam.has_ended]

    def step(self, log_q: NDArray[np.float32], figures: NDArray[Any]) -> list[tuple[int, int]]:
        """Advances the search, and returns (parent row, token) for each beam that goes on."""
        has_ended = np.array([beam.has_ended for beam in self._beams])
        rows = np.full((len(has_ended), log_q.shape[1] + 1), -np.inf, np.float32)
        rows[~has_ended, :-1] = log_q
        rows[has_ended, -1] = 0
        row_of_beam = (np.cumsum(~has_ended) - 1).tolist()
        beams, wanted = [], []
        for parent, token in np.transpose(self._search.step(rows)).tolist():
            old, row = self._beams[parent], row_of_beam[parent]
            tokens = (*old.tokens, token)
            beams.append(_Beam(tokens, old.sums + figures[row], self._ends(tokens)))
            if beams[-1].has_ended:
                self._sums[tokens] = beams[-1].sums
            else:
                wanted.append((row, token))
        self._beams = beams
        return self.step(log_q[:0], figures) if beams and not wanted else wanted

    def _ends(self, tokens: Tokens) -> bool:
        if len(tokens) == self._max_tokens or tokens[-1] in self._end_tokens:
            return True
        return self._stop is not None and bool(self._stop(list(tokens)))

    def samples(self) -> list[tuple[FinishedSequence, Any]]:
        """The finished sequences in the order drawn, each with the sums of its steps' figures."""
        found = [
            FinishedSequence(each.tokens[:-1], each.log_prob, each.score)
            for each in self._search.finished
        ]
        return [(each, self._sums[tuple(each.tokens)]) for each in found]


class _Text(NamedTuple):
    """The text that one row of logits continues, and the index of its search."""

    search: int
    prompt: Tokens
    output: Tokens


def complete(
    searches: Sequence[Search],
    model: Any,
    decoder: Decoder,
    vocab: int | None,
    measure: Measure | None = None,
) -> None:
    """Runs the searches to their ends, as one batch of the model."""
    if obstacle := obstacle_to_distinct(decoder):
        raise ValueError(f"distinct samples {obstacle}")
    batch = Pair(model, [s.prompt for s in searches], [s.second for s in searches], vocab)
    logits, second = batch.logits()
    for search in searches:
        search.start(logits.shape[1])
    while True:
        texts = [
            _Text(index, search.prompt, output)
            for index, search in enumerate(searches)
            for output in search.outputs
        ]
        results, log_q = _solve(decoder, logits, second, texts, metrics=measure is not None)
        figures = measure(results, logits, log_q) if measure else np.zeros(len(texts))
        steps, first = [], 0
        for search in searches:
            if count := len(search.outputs):
                own = slice(first, first + count)
                wanted = search.step(log_q[own].numpy(), figures[own])
                steps += [(first + row, token) for row, token in wanted]
                first += count
        if not steps:
            return
        batch.advance(*zip(*steps, strict=True))
        logits, second = batch.logits()


def _solve(
    decoder: Decoder,
    logits: torch.Tensor,
    second: torch.Tensor | None,
    texts: Sequence[_Text],
    metrics: bool,
) -> tuple[Results, torch.Tensor]:
    context: dict[str, Any] = {
        "second": second,
        "step": [len(text.output) for text in texts],
        "row_labels": [text.search for text in texts],
    }
    if decoder.needs(logits.shape[1]).history:
        context["history"] = [text.prompt + text.output for text in texts]
        context["prompt_length"] = [len(text.prompt) for text in texts]
    log_q = torch.full_like(logits, -torch.inf)
    try:
        return run(decoder, logits, out=log_q, metrics=metrics, **context), log_q
    except RowError as error:
        # A beam whose tokens are all banned stays all -inf, and the search drops it.
        if not np.isin(error.results.status, (Status.OK, Status.EMPTY_SUPPORT)).all():
            raise
        return error.results, log_q
