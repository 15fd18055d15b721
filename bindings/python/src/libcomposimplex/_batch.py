"""`csx_batch_run`: any input, a decoder for each row, and any outputs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Integers, choice, integers, mark_overwritten, pointer, token_list
from ._errors import Error, RowError
from ._handles import DecoderHandle, SamplerHandle
from ._input import Input, one_for_each_row
from ._native import CData, ffi, growable, lib
from ._regularizer import call_with
from ._results import BACKENDS, Results

FORMS = {"log_prob": lib.CSX_FORM_LOG_PROB, "prob": lib.CSX_FORM_PROB}
_RANKINGS = {"decoder": lib.CSX_RANK_BY_DECODER, "raw_model": lib.CSX_RANK_BY_RAW_MODEL}


def run(
    decoders: DecoderHandle | Sequence[DecoderHandle] | Sequence[SamplerHandle],
    logits: Array,
    *,
    vocab: int | None = None,
    mask: Array | None = None,
    candidates: Array | None = None,
    candidate_counts: Integers | None = None,
    history: Integers | Sequence[Integers] | None = None,
    prompt_length: int | Integers | None = None,
    seed: int | Integers | None = None,
    step: int | Integers | None = None,
    overwrite: Literal["log_prob", "prob"] | None = None,
    out: Array | None = None,
    token: bool = False,
    advance: bool = False,
    given: int | Integers | None = None,
    raw_log_prob: bool = False,
    metrics: bool = False,
    gap: bool = False,
    sparse: int = 0,
    alternatives: int = 0,
    rank_by: Literal["decoder", "raw_model"] = "decoder",
    backend: Literal["auto", "cpu", "gpu"] | None = None,
    threads: int | None = None,
    row_labels: Integers | None = None,
) -> Results:
    """Solves a batch in one call, with the GIL released.

    Args:
        decoders: A `Decoder` for all rows, or one for each, or a `Sampler` for each, which brings
            its seed, step and history.
        logits: Of the shape (vocab,) or (rows, vocab). It is never copied.
        vocab: The true vocabulary, if the rows end in padding.
        mask: The allowed tokens, as booleans, 0s and 1s, or packed 32-bit words, for each row or
            for all.
        candidates: The token id of each logit, if the rows are lists of candidates.
        candidate_counts: How many candidates each row has, if not all.
        history: Each row's tokens so far. For 1-D logits, just the tokens. Needed if the decoder
            reads them, as penalties do, even when there are none yet.
        prompt_length: How many of a history's first tokens are prompt, for each row or for all.
            Needed if a penalty skips the prompt.
        seed: One for each row. Needed to draw a token.
        step: One for each row or for all; 0 by default for a draw.
        overwrite: Replaces the logits, or `out` if it is given, with ln q or q.
        out: An array like the logits, which gets ln q unless `overwrite` says q.
        token: Chooses a token, and gives its `log_prob`.
        advance: As `token`, and each sampler accepts its token, unless its row fails.
        given: As `token`, with this token for each row in place of a draw; -1 draws.
        raw_log_prob: Gives that token's log-probability under the raw model too.
        metrics: Computes the metrics.
        gap: Bounds the distance from the optimum.
        sparse: Lists up to this many tokens with mass.
        alternatives: Lists this many of the likeliest tokens, by `rank_by`.
        backend: Overrides the first decoder's.
        threads: Overrides the first decoder's; 0 is all cores.
        row_labels: What custom regularisers get as each row's `row`, in place of its index.

    Raises:
        RowError: Some rows failed. The others were solved.
    """
    if out is None and overwrite is not None:
        out = logits
    batch = Input(
        logits,
        vocab=vocab,
        mask=mask,
        candidates=candidates,
        candidate_counts=candidate_counts,
        out=out,
    )
    settings = Settings(decoders, batch.rows, advance)
    settings.set_draws(seed, step, given)
    if history is not None:
        settings.set_histories([history] if logits.ndim == 1 else history)
    if prompt_length is not None:
        settings.set_prompt_lengths(prompt_length)
    if row_labels is not None:
        settings.set_row_labels(row_labels)
    if backend is not None:
        settings.struct.backend = choice(BACKENDS, backend, "backend")
    if threads is not None:
        if threads < 0:
            raise ValueError(f"threads must be 0 or more, but is {threads}")
        settings.struct.threads = threads or lib.CSX_THREADS_ALL

    results = Results(batch.rows, sparse, alternatives)
    output = _output_into(results)
    output.rank_by = choice(_RANKINGS, rank_by, "rank_by")
    output.wanted = (
        (lib.CSX_WANT_TOKEN if token or advance or given is not None else 0)
        | (lib.CSX_WANT_RAW_LOG_PROB if raw_log_prob else 0)
        | (lib.CSX_WANT_METRICS if metrics else 0)
        | (lib.CSX_WANT_GAP if gap else 0)
    )
    if overwrite is not None:
        output.overwrite_with = choice(FORMS, overwrite, "overwrite")
    batch.set_destination(output)
    if batch.rows == 0:
        return results

    if out is not None:
        mark_overwritten(out)
    callbacks = {callback for owner in settings.owners for callback in owner._callbacks}
    try:
        with ExitStack() as held:
            settings.hold_samplers(held)
            if advance:
                held.callback(settings.note_accepted, results)
            call_with(callbacks, lib.csx_batch_run, batch.struct, settings.struct, output)
    except Error as error:
        if not results.status.any():
            raise
        raise RowError(str(error), error.status, results) from error.__cause__
    return results


def _output_into(results: Results) -> CData:
    output = growable("csx_output")
    output.results = pointer("csx_result *", results._records)
    output.result_size = results._records.itemsize
    if results._sparse.size:
        output.sparse = pointer("csx_token_prob *", results._sparse)
        output.sparse_capacity = results._sparse.shape[1]
    if results._alternatives.size:
        output.alternatives = pointer("csx_alternative *", results._alternatives)
        output.alternative_capacity = results._alternatives.shape[1]
    return output


class Settings:
    """A `csx_settings`, and everything that it points to."""

    def __init__(self, decoders: Any, rows: int, advance: bool) -> None:
        self.struct = growable("csx_settings")
        self._rows = rows
        is_list = isinstance(decoders, Sequence)
        self.owners = list(decoders) if is_list else [decoders]
        self.samplers: list[SamplerHandle] = []
        if all(isinstance(owner, DecoderHandle) for owner in self.owners):
            if advance and self.owners:
                raise TypeError("`advance` needs a list of Samplers, not Decoders")
            handles = [decoder._handle for decoder in self.owners] * (1 if is_list else rows)
            self._table = self.struct.decoders = ffi.new("csx_decoder *[]", handles)
        elif is_list and all(isinstance(owner, SamplerHandle) for owner in self.owners):
            self.samplers = self.owners
            self._table = ffi.new("csx_sampler *[]", len(self.samplers))
            setattr(self.struct, "advancing_samplers" if advance else "samplers", self._table)
        else:
            raise TypeError("decoders must be a Decoder, a list of them, or a list of Samplers")
        if len(self._table) != rows:
            raise ValueError(f"there are {len(self._table)} decoders for {rows} rows")

    def hold_samplers(self, held: ExitStack) -> None:
        # Every batch takes the locks in the same order, so that two cannot wait for each other.
        for lock in sorted({sampler._lock for sampler in self.samplers}, key=id):
            held.enter_context(lock)
        for row, sampler in enumerate(self.samplers):
            self._table[row] = sampler._handle

    def note_accepted(self, results: Results) -> None:
        for sampler, token in zip(self.samplers, results.token.tolist(), strict=True):
            if token >= 0:
                sampler._tokens.append(token)

    def set_draws(self, seed: object, step: object, given: object) -> None:
        if given is not None:
            self._given = one_for_each_row(given, np.int32, self._rows, "given")
            self.struct.given_tokens = pointer("int32_t *", self._given)
        if seed is not None:
            self._seeds = one_for_each_row(seed, np.uint64, self._rows, "seed")
            self.struct.seeds = pointer("uint64_t *", self._seeds)
            step = 0 if step is None else step
        if step is not None:
            self._steps = self._for_each_or_all(step, np.uint64, "step")
            self.struct.steps = pointer("uint64_t *", self._steps)

    def set_histories(self, histories: Any) -> None:
        if len(histories) != self._rows:
            raise ValueError(f"there are {len(histories)} histories for {self._rows} rows")
        self._histories = [token_list(tokens, "a row's history") for tokens in histories]
        self._starts = ffi.new("int32_t *[]", [pointer("int32_t *", h) for h in self._histories])
        self._lengths = ffi.new("size_t[]", [len(h) for h in self._histories])
        self.struct.histories, self.struct.history_lengths = self._starts, self._lengths

    def set_prompt_lengths(self, lengths: object) -> None:
        self._prompt_lengths = self._for_each_or_all(lengths, np.uintp, "prompt_length")
        self.struct.prompt_lengths = pointer("size_t *", self._prompt_lengths)

    def set_row_labels(self, labels: object) -> None:
        self._row_labels = one_for_each_row(labels, np.uintp, self._rows, "row_labels")
        self.struct.row_labels = pointer("size_t *", self._row_labels)

    def _for_each_or_all(
        self, values: object, dtype: type[np.integer[Any]], name: str
    ) -> NDArray[Any]:
        array = integers(values, dtype, name)
        array = np.full(self._rows, array) if array.ndim == 0 else array
        return one_for_each_row(array, dtype, self._rows, name)
