"""`csx_batch_verify`: the drafts of many sequences in one call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, Integers, pointer, token_list
from ._callbacks import callback
from ._draft import DescribedDraft, Draft
from ._errors import Error, Status
from ._find_mask import answer
from ._handles import SamplerHandle, hold
from ._input import Bias, Input, Masks, Second, Totals
from ._native import CData, ffi, lib
from ._output import Output, RankBy
from ._regularizer import call_with
from ._results import Results
from ._rows import Logits
from ._settings import thread_limit

RowTest: TypeAlias = Callable[[int, NDArray[np.int32]], ArrayLike]
"""Says, for each of these token ids, whether it is allowed after that many drafted tokens."""

_TEST_TYPE = dict(ffi.typeof("csx_verification").fields)["test"].type


@dataclass(frozen=True, eq=False)
class Verification:
    """One sequence's part in `verify`. The fields with no note are as for `run`."""

    sampler: SamplerHandle
    logits: Logits
    """The target model's logits: a row for each drafted token, and one after them."""
    draft: Integers | Draft
    """A token stands if the sampler draws it too, so the text is the one that `next` gives.

    A `Draft` with distributions is verified by rejection, which accepts more and follows the same
    law. A member of a spread group refuses that.
    """
    _: KW_ONLY
    end_tokens: int | Integers = ()
    """Verifying stops at the first of these that the sampler takes."""
    test: RowTest | None = None
    """A slow grammar, which is asked about the rows in order, as by `Sampler.find_mask`."""
    vocab: int | None = None
    mask: Masks | None = None
    bias: Bias | None = None
    candidates: Array | None = None
    candidate_counts: Integers | None = None
    totals: Totals | None = None
    second: Second | None = None
    log_prob: bool = False
    raw_log_prob: bool = False
    metrics: bool = False
    alternatives: int = 0
    rank_by: RankBy = "decoder"


@dataclass(frozen=True, eq=False)
class Verdict:
    """What became of a draft. The sampler has accepted its first `accepted` tokens, and `token`."""

    status: Status
    """After a failure the sampler is as it was, and `token` is -1."""
    accepted: int
    token: int
    has_ended: bool
    """Whether `token` is one of the end tokens."""
    results: Results
    """A row for each of those tokens, with the outputs that were asked for."""


class VerifyError(Error):
    """Some sequences failed, and are as they were. The others went on: see `verdicts`."""

    def __init__(self, message: str, status: Status, verdicts: list[Verdict]) -> None:
        super().__init__(message, status)
        self.verdicts = verdicts


def verify(verifications: Sequence[Verification], *, threads: int | None = None) -> list[Verdict]:
    """Verifies each sequence's draft, side by side, with the GIL released.

    Raises:
        VerifyError: Some sequences failed. If a test or a regulariser raised, that is the cause.
    """
    structs = ffi.new("csx_verification[]", len(verifications))
    described = [_Described(*pair) for pair in zip(verifications, structs, strict=True)]
    found = ffi.new("csx_verdict[]", len(verifications))
    tests = {index: each.test for index, each in enumerate(verifications) if each.test}
    limit, failure = thread_limit(threads), None

    def ask(user_data: CData, row: int, start: CData, count: int, allowed: CData) -> int:
        test = tests[int(ffi.cast("size_t", user_data))]
        return answer(functools.partial(test, row), start, count, allowed)

    def verdicts() -> list[Verdict]:
        return [each.verdict(raw) for each, raw in zip(described, found, strict=True)]

    try:
        with ExitStack() as held:
            samplers = [each.sampler for each in verifications]
            callbacks = hold(samplers, held, runs_a_test=bool(tests))
            c_test = held.enter_context(callback(_TEST_TYPE, ask)) if tests else None
            for index in tests:
                structs[index].test, structs[index].user_data = c_test, ffi.cast("void *", index)
            try:
                call_with(callbacks, lib.csx_batch_verify, structs, len(structs), limit, found)
            except Error as error:
                failure = error
                raise
    except Exception as error:
        # On its way out, the callback puts what a test raised in place of the library's error.
        if failure is None or not any(raw.status for raw in found):
            raise
        cause = failure.__cause__ if error is failure else error
        raise VerifyError(str(failure), failure.status, verdicts()) from cause
    return verdicts()


class _Described:
    """Fills in a `csx_verification`, and keeps what it points to."""

    def __init__(self, given: Verification, struct: CData) -> None:
        self._target = Input(
            given.logits,
            vocab=given.vocab,
            mask=given.mask,
            candidates=given.candidates,
            candidate_counts=given.candidate_counts,
            totals=given.totals,
            bias=given.bias,
            second=given.second,
        )
        self._draft = DescribedDraft(given.draft, self._target.struct.vocab)
        self._output = Output(
            self._target.rows,
            token=True,
            log_prob=given.log_prob,
            raw_log_prob=given.raw_log_prob,
            metrics=given.metrics,
            alternatives=given.alternatives,
            rank_by=given.rank_by,
        )
        self._ends = token_list(given.end_tokens, "end_tokens")
        struct.struct_size, struct.sampler = ffi.sizeof(struct), given.sampler._handle
        struct.target, struct.draft = self._target.struct, self._draft.struct
        struct.output = self._output.struct
        struct.end_tokens = pointer("int32_t *", self._ends)
        struct.end_token_count = len(self._ends)

    def verdict(self, raw: CData) -> Verdict:
        results = self._output.results
        results._cut_to(0 if raw.status else raw.accepted + 1)
        return Verdict(Status(raw.status), raw.accepted, raw.token, bool(raw.has_ended), results)
