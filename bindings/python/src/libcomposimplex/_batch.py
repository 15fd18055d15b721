"""`csx_batch_run`: any input, a decoder for each row, and any outputs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Literal

from ._arrays import Array, Integers, choice, mark_overwritten
from ._errors import Error, RowError
from ._handles import DecoderHandle, SamplerHandle, hold
from ._input import Bias, Input, Masks, Second, Totals
from ._native import lib
from ._output import FORMS, Output, RankBy, Switch
from ._regularizer import call_with
from ._results import BACKENDS, Results
from ._rows import Logits
from ._settings import Settings, thread_limit


def run(
    decoders: DecoderHandle | Sequence[DecoderHandle] | Sequence[SamplerHandle],
    logits: Logits,
    *,
    vocab: int | None = None,
    mask: Masks | None = None,
    bias: Bias | None = None,
    candidates: Array | None = None,
    candidate_counts: Integers | None = None,
    totals: Totals | None = None,
    second: Second | None = None,
    history: Integers | Sequence[Integers] | None = None,
    prompt_length: int | Integers | None = None,
    seed: int | Integers | None = None,
    step: int | Integers | None = None,
    overwrite: Literal["log_prob", "prob"] | None = None,
    out: Logits | None = None,
    token: Switch = False,
    log_prob: Switch = True,
    advance: bool = False,
    given: int | Integers | None = None,
    raw_log_prob: Switch = False,
    metrics: Switch = False,
    gap: Switch = False,
    sparse: int | Integers = 0,
    alternatives: int | Integers = 0,
    rank_by: RankBy = "decoder",
    backend: Literal["auto", "cpu", "gpu"] | None = None,
    threads: int | None = None,
    row_labels: Integers | None = None,
) -> Results:
    """Solves a batch in one call, with the GIL released.

    `token`, `log_prob`, `raw_log_prob`, `metrics`, `gap`, `sparse` and `alternatives` take one
    value for all rows, or a list with one for each. A row pays only for its own.

    Args:
        decoders: A `Decoder` for all rows, or one for each, or a `Sampler` for each, which brings
            its seed, step and history.
        logits: Of the shape (vocab,) or (rows, vocab), or a list of rows that lie anywhere. It is
            never copied.
        vocab: The true vocabulary, if the rows end in padding.
        mask: The allowed tokens, as booleans, 0s and 1s, or packed 32-bit words, for each row or
            for all. In a list, a row without one has None.
        bias: Numbers to add to some logits, by token id, for each row or for all. The logits stay
            as they are, and so does the raw model.
        candidates: The token id of each logit, if the rows are lists of candidates.
        candidate_counts: How many candidates each row has, if not all.
        totals: Makes each list stand for its whole row. It then gives that row's results, or fails
            with `Status.LIST_TOO_SHORT`.
        second: Another model's or prompt's logits for each row, of any type, or `Candidates`.
        history: Each row's tokens so far. For 1-D logits, just the tokens. Needed if the decoder
            reads them, as penalties do, even when there are none yet.
        prompt_length: How many of a history's first tokens are prompt, for each row or for all.
            Needed if a penalty skips the prompt, and for `min_tokens`.
        seed: One for each row. Needed to draw a token.
        step: One for each row or for all; 0 by default for a draw.
        overwrite: Replaces the logits, or `out` if it is given, with ln q or q.
        out: An array like the logits, which gets ln q unless `overwrite` says q.
        token: Chooses a token.
        log_prob: Gives a token's log-probability under q. The token alone is the same, and is
            often found much sooner.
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
        totals=totals,
        bias=bias,
        second=second,
        out=out,
    )
    settings = Settings(decoders, batch.rows, advance)
    settings.set_draws(seed, step, given)
    if history is not None:
        settings.set_histories([history] if batch.is_flat else history)
    if prompt_length is not None:
        settings.set_prompt_lengths(prompt_length)
    if row_labels is not None:
        settings.set_row_labels(row_labels)
    if backend is not None:
        settings.struct.backend = choice(BACKENDS, backend, "backend")
    settings.struct.threads = thread_limit(threads)

    output = Output(
        batch.rows,
        token=True if advance or given is not None else token,
        log_prob=log_prob,
        raw_log_prob=raw_log_prob,
        metrics=metrics,
        gap=gap,
        sparse=sparse,
        alternatives=alternatives,
        rank_by=rank_by,
    )
    if overwrite is not None:
        output.struct.overwrite_with = choice(FORMS, overwrite, "overwrite")
    batch.set_destination(output.struct)
    if batch.rows == 0:
        return output.results

    if out is not None:
        mark_overwritten(out)
    arguments = lib.csx_batch_run, batch.struct, settings.struct, output.struct
    try:
        if settings.samplers:
            with ExitStack() as held:
                call_with(hold(settings.samplers, held), *arguments)
        else:
            call_with(
                {each for owner in settings.decoders for each in owner._callbacks}, *arguments
            )
    except Error as error:
        if not output.results.status.any():
            raise
        raise RowError(str(error), error.status, output.results) from error.__cause__
    return output.results
