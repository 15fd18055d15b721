"""The logits processor."""

from __future__ import annotations

import functools
from collections import deque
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
from .._input import Candidates
from .._placeholders import extra_ids, real_tokens
from .._results import METRICS
from .._sampler import Sampler
from .._tensors import NO_TOKENS, Distribution, Row, Solver, try_plain_solve
from ._call import Call, OwnLoop, discarded_rows, running_call
from ._failures import excuse
from ._histories import histories, unmasked
from ._second import Follower, SecondModel, check_pairing, fitted
from ._sequences import Draws, Sequence
from ._settings import refuse_what_would_change_q

_NO_METRICS = [np.nan] * len(METRICS)
_NO_DISTRIBUTION = Distribution(NO_TOKENS, np.empty(0, np.float32))
# A processor remembers this many earlier calls of `generate`, to notice if one of them goes on
# after another has taken over its state.
_REMEMBERED_CALLS = 64


class DecoderProcessor(LogitsProcessor):
    """Turns scores into ln q. Give it to `generate` through `generate_arguments`.

    It raises ValueError if the settings of `generate` would make the model sample anything but q.

    Args:
        decoder: A decoder, or its config.
        vocab: The true vocabulary, such as `len(tokenizer)`, if the model's output is wider.
        attention_mask: The prompts' mask, so that the penalties do not see padding. Inside
            `generate` it is that call's by default.
        seeds: One for each sequence, or for each spread group. The library then draws, so a
            sequence does not depend on torch's generator or its place in the batch.
        metrics: Whether to record `metrics`.
        distributions: Whether to record `distributions`.
        spread: True makes a spread group, whose members repeat each other less, of each prompt's
            `num_return_sequences`, or if that is 1, of the copies of each prompt in the batch. A
            number makes a group of every so many neighbouring sequences.
        indices: Which member each sequence is, if the batch is not whole groups in order. `spread`
            is then the size of a group, and `seeds` has each sequence's group's.
        second: For a decoder that reads a second row.

    The library also draws under `spread`, Mirostat, adaptive-p and `chooser: gumbel`. Where it
    draws, it leaves that token alone in the scores, with its ln q. A processor that keeps state or
    records, or takes seeds from torch, refuses to serve two calls of `generate` at once.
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
        distributions: bool = False,
        spread: bool | int = False,
        indices: Integers | None = None,
        second: SecondModel | None = None,
    ) -> None:
        self._decoder = as_decoder(decoder)
        check_pairing(self._decoder, second)
        self._second = second
        self._vocab = vocab
        self._mask = None if attention_mask is None else as_numpy(attention_mask) != 0
        self._draws = Draws(seeds, spread, indices)
        self._wants_metrics, self._wants_distributions = metrics, distributions
        self.reset()

    def reset(self) -> None:
        """Takes the next ids for a prompt. Only a loop of your own needs it, not `generate`."""
        self._own_loop = OwnLoop()
        self._checked_call: object = None
        self._earlier_calls: deque[object] = deque(maxlen=_REMEMBERED_CALLS)
        self._start(None)

    def _start(self, identity: object) -> None:
        self._identity = identity
        self._recorded: list[list[list[float]]] = []
        self._distributions: list[list[Distribution]] = []
        self._sequences: list[Sequence] = []
        self._follower: Follower | None = None
        self._seeds: list[int] = []

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the settings and the records, and no part in a generation under way."""
        settings = "_decoder", "_vocab", "_mask", "_draws", "_wants_metrics", "_wants_distributions"
        records = {"_recorded": list(self._recorded), "_distributions": list(self._distributions)}
        return {name: getattr(self, name) for name in (*settings, "_second")} | records

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.reset()
        self._mask, self._wants_distributions, self._second = None, False, None
        vars(self).update(state)
        if "_plan" in state:  # From release 1.0.
            self._decoder, self._draws = state["_plan"].decoder, Draws(state["_seeds"])
        if (padding := state.get("_padding")) is not None:  # From release 1.0 or 1.1.
            self._mask = np.arange(max(padding)) >= np.array(padding)[:, np.newaxis]

    @property
    def metrics(self) -> dict[str, NDArray[np.float64]]:
        """Each metric in the latest call of `generate`, as an array of (steps, sequences).

        A sequence has NaN at the steps after its end.
        """
        if not self._wants_metrics:
            raise ValueError("make the processor with metrics=True to record them")
        table = np.array(self._recorded) if self._recorded else np.empty((0, 0, len(METRICS)))
        return {name: table[:, :, column] for column, name in enumerate(METRICS)}

    @property
    def distributions(self) -> list[list[Distribution]]:
        """Each q in the latest call of `generate`, by step and then by sequence.

        A sequence has no tokens at the steps after its end.
        """
        if not self._wants_distributions:
            raise ValueError("make the processor with distributions=True to record them")
        return list(self._distributions)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        vocab = scores.shape[1] if self._vocab is None else min(self._vocab, scores.shape[1])
        needs, call = self._decoder.needs(vocab), running_call()
        has_state = bool(self._draws.spread) or needs.sampler
        # Both samplers and a second model's cache follow each sequence from step to step.
        follows = has_state or needs.second_row
        # Gumbel noise needs one seed for the whole sequence, so without `seeds` the processor takes
        # them from torch and keeps them.
        takes_torchs_seeds = needs.choice and needs.seed and self._draws.seeds is None
        draws = has_state or takes_torchs_seeds or self._draws.seeds is not None
        if call and call.generation and call.identity is not self._checked_call:
            refuse_what_would_change_q(call.generation, leaves_one_token=draws or not needs.seed)
            self._checked_call = call.identity
        # A drafted token is verified against the model's own row, which does get q. So the draft
        # need not follow q.
        if call and (call.asker == "prompt_lookup" or (call.asker == "drafter" and follows)):
            return self._with_bans_alone(scores, vocab)
        # `generate` keeps the tensor that it passes in, and returns it as the raw logits.
        logits = scores.detach().contiguous()
        log_q = torch.empty_like(logits)
        records = self._wants_metrics or self._wants_distributions
        is_plain = not (draws or follows or records or needs.history or needs.choice)
        if is_plain and try_plain_solve(self._decoder, logits, vocab, log_q):
            return log_q

        reads_the_step = needs.prompt_length or self._decoder._callbacks
        if call is None and (draws or follows or records or reads_the_step):
            call = self._own_loop.call(input_ids)
        call = call or Call(None, input_ids.shape[1])
        if follows or takes_torchs_seeds or records:
            self._serve(call)
        step = max(0, input_ids.shape[1] - call.prompt_width)
        if has_state:
            ask = functools.partial(self._rows_of_samplers, input_ids, vocab, call)
        else:
            seeds = self._seeds_for(len(scores)) if draws else [None] * len(scores)
            ask = functools.partial(self._plain_rows, input_ids, seeds, vocab, call, step)
        second = self._second_rows(input_ids, vocab, call)
        solve = functools.partial(self._solve, second=second, vocab=vocab, log_q=log_q, call=call)
        solver = solve(logits, ask())
        if call.asker == "drafter":
            return self._with_bans_alone(scores, vocab) if solver.failures else log_q

        discarded = discarded_rows() if solver.failures or records else set()
        if solver.failures:
            failed = {index for indices, _ in solver.failures for index in indices}
            # Building the rows again makes each sampler take back the token that it has just drawn.
            solver = solve(*excuse(logits, ask(), failed, discarded))
        if solver.failures:
            raise solver.failures[0][1]
        if records and len(discarded) < len(scores):
            self._record(step, solver, discarded)
        return log_q

    def _serve(self, call: Call) -> None:
        if call.identity is self._identity:
            return
        if any(call.identity is earlier for earlier in self._earlier_calls):
            raise ValueError(
                "another call of `generate` has taken over this processor's state and records: "
                "give each thread a copy"
            )
        self._earlier_calls.append(self._identity)
        self._start(call.identity)

    def _second_rows(self, input_ids: torch.Tensor, vocab: int, call: Call) -> torch.Tensor | None:
        if self._second is None:
            return None
        if self._follower is None:
            prompts = unmasked(as_numpy(input_ids[:, : call.prompt_width]), self._mask_in(call))
            self._follower = Follower(self._second._beside([tuple(p.tolist()) for p in prompts]))
        outputs = list(map(tuple, input_ids[:, call.prompt_width :].tolist()))
        return fitted(self._follower.logits(outputs), vocab, is_true_vocab=self._vocab is not None)

    def _solve(
        self,
        logits: torch.Tensor,
        rows: list[Row],
        *,
        second: torch.Tensor | None,
        vocab: int,
        log_q: torch.Tensor,
        call: Call,
    ) -> Solver:
        # A subclass may read the scores, so only this class itself may leave out the drawn token's
        # ln q.
        generation = call.generation if type(self) is DecoderProcessor else None
        solver = Solver(
            logits,
            vocab,
            self._wants_metrics,
            second=second,
            out=log_q,
            wants_log_prob=not (generation and generation.only_draws_from(self)),
            wants_distributions=self._wants_distributions,
        )
        solver.solve(rows)
        return solver

    def _record(self, step: int, solver: Solver, discarded: set[int]) -> None:
        """Replaces the records from `step` on, since `generate` goes back after a rejected draft."""
        rows = range(len(solver.logits))
        if self._wants_metrics:
            metrics = solver.metrics | dict.fromkeys(discarded, _NO_METRICS)
            self._recorded[step:] = [[metrics[index] for index in rows]]
        if self._wants_distributions:
            distributions = solver.distributions | dict.fromkeys(discarded, _NO_DISTRIBUTION)
            self._distributions[step:] = [[distributions[index] for index in rows]]

    def _seeds_for(self, count: int) -> list[Any]:
        if self._draws.seeds is not None:
            return self._draws.seeds_for(count)
        self._seeds = self._seeds or self._draws.seeds_for(count)
        return self._seeds

    def _plain_rows(
        self, input_ids: torch.Tensor, seeds: list[Any], vocab: int, call: Call, step: int
    ) -> list[Row]:
        decoder, pasts = self._decoder, [(NO_TOKENS, 0)] * len(seeds)
        if decoder.needs(vocab).history:
            pasts = histories(input_ids, self._mask_in(call), call.prompt_width, decoder, vocab)
        return [
            Row(index, decoder, past, seeds[index], step, prompt, extra_ids=extra_ids(past, vocab))
            for index, (past, prompt) in enumerate(pasts)
        ]

    def _rows_of_samplers(self, input_ids: torch.Tensor, vocab: int, call: Call) -> list[Row]:
        if not self._sequences:
            samplers = self._draws.samplers(self._decoder, len(input_ids), call)
            prompts = unmasked(as_numpy(input_ids[:, : call.prompt_width]), self._mask_in(call))
            self._sequences = [
                Sequence(self._decoder, sampler, prompt, vocab)
                for sampler, prompt in zip(samplers, prompts, strict=True)
            ]
        pairs = zip(self._sequences, as_numpy(input_ids[:, call.prompt_width :]), strict=True)
        return [sequence.row(index, output) for index, (sequence, output) in enumerate(pairs)]

    def _with_bans_alone(self, scores: torch.Tensor, vocab: int) -> torch.Tensor:
        """The scores with only the decoder's bans applied, which is all that a drafter needs.

        Prompt lookup, for one, passes made-up scores just to learn which tokens it must not draft.
        """
        allowed = scores.clone()
        allowed[:, vocab:] = -torch.inf
        allowed[:, _banned_tokens(self._decoder, vocab)] = -torch.inf
        return allowed

    def _mask_in(self, call: Call) -> NDArray[Any] | None:
        if self._mask is not None or call.generation is None:
            return self._mask
        mask = call.generation.attention_mask()
        return None if mask is None else as_numpy(mask)


def _banned_tokens(decoder: Decoder, vocab: int) -> list[int]:
    """The tokens that cannot be drawn even as the only candidate."""
    named = real_tokens(decoder.named_tokens, vocab)[:, np.newaxis]
    samplers, logits = [Sampler(decoder, 0)] * len(named), np.zeros(named.shape, np.float32)
    try:
        run(samplers, logits, vocab=vocab, candidates=named, second=Candidates(logits, named))
    except RowError as error:
        return list(map(int, named[error.results.status == Status.EMPTY_SUPPORT, 0]))
    return []
