"""Tells the library which results each row wants, and where they go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Integers, as_numpy, choice, integers, pointer
from ._input import one_for_each_row
from ._native import growable, lib
from ._results import Results

Switch: TypeAlias = "bool | Sequence[bool] | Array"
"""On or off, for all rows or for each."""
RankBy: TypeAlias = Literal["decoder", "raw_model"]

FORMS = {"log_prob": lib.CSX_FORM_LOG_PROB, "prob": lib.CSX_FORM_PROB}
_RANKINGS = {"decoder": lib.CSX_RANK_BY_DECODER, "raw_model": lib.CSX_RANK_BY_RAW_MODEL}


class Output:
    """A `csx_output`, and the `results` that it points to. The arguments are those of `run`."""

    def __init__(
        self,
        rows: int,
        *,
        token: Switch,
        log_prob: Switch,
        raw_log_prob: Switch,
        metrics: Switch,
        gap: Switch = False,
        sparse: int | Integers = 0,
        alternatives: int | Integers,
        rank_by: RankBy,
    ) -> None:
        self._rows, self._kept = rows, list[NDArray[Any]]()
        struct = self.struct = growable("csx_output")
        struct.rank_by = choice(_RANKINGS, rank_by, "rank_by")
        results = self.results = Results(
            rows, self._capacity(sparse, "sparse"), self._capacity(alternatives, "alternatives")
        )
        struct.results = pointer("csx_result *", results._records)
        struct.result_size = results._records.itemsize
        if results._sparse.size:
            struct.sparse = pointer("csx_token_prob *", results._sparse)
            struct.sparse_capacity = results._sparse.shape[1]
        if results._alternatives.size:
            struct.alternatives = pointer("csx_alternative *", results._alternatives)
            struct.alternative_capacity = results._alternatives.shape[1]

        is_scored = self._switch(log_prob, "log_prob")
        token_flag = is_scored * lib.CSX_WANT_TOKEN + (1 - is_scored) * lib.CSX_WANT_TOKEN_ALONE
        wanted = (
            self._switch(token, "token") * token_flag
            | self._switch(raw_log_prob, "raw_log_prob") * lib.CSX_WANT_RAW_LOG_PROB
            | self._switch(metrics, "metrics") * lib.CSX_WANT_METRICS
            | self._switch(gap, "gap") * lib.CSX_WANT_GAP
        )
        if isinstance(wanted, int):
            struct.wanted = wanted
        else:
            self._kept.append(wanted.astype(np.uint32))
            struct.row_wanted = pointer("uint32_t *", self._kept[-1])

    def _switch(self, switch: Switch, name: str) -> Any:
        """1 or 0, or an array with one of those for each row."""
        if switch is True or switch is False:
            return int(switch)
        flags = as_numpy(switch).astype(np.bool_).astype(np.int32)
        return one_for_each_row(flags, np.int32, self._rows, name) if flags.ndim else int(flags)

    def _capacity(self, counts: int | Integers, name: str) -> int:
        """The longest list that a row wants."""
        if isinstance(counts, int):
            return counts
        if as_numpy(counts).ndim == 0:
            return int(integers(counts, np.uintp, name))
        each = one_for_each_row(counts, np.uintp, self._rows, name)
        if each.any():
            self._kept.append(each)
            setattr(self.struct, f"row_{name}", pointer("size_t *", each))
        return int(each.max(initial=0))
