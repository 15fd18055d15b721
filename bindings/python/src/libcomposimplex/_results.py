"""What a batch gives back, as a column for each result."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import ffi, lib

METRICS = (
    "kl_q_p",
    "js_q_p",
    "entropy",
    "unique_token_coverage",
    "topm_coverage",
    "diversity_gap",
    "effective_choices",
    "support_size",
)
"""The names of the distribution metrics."""

_SCALARS = {"int32_t": np.int32, "uint32_t": np.uint32, "float": np.float32}
_SOLVERS = {
    lib.CSX_SOLVER_GREEDY: "greedy",
    lib.CSX_SOLVER_CLOSED_FORM: "closed_form",
    lib.CSX_SOLVER_MIRROR_ASCENT: "mirror_ascent",
    lib.CSX_SOLVER_EXACT: "exact",
}
BACKENDS = {"auto": lib.CSX_BACKEND_AUTO, "cpu": lib.CSX_BACKEND_CPU, "gpu": lib.CSX_BACKEND_GPU}
BACKEND_NAMES = {code: name for name, code in BACKENDS.items()}


def record_type(struct: str) -> np.dtype[np.void]:
    fields = ffi.typeof(struct).fields
    return np.dtype([(name, _SCALARS[field.type.cname]) for name, field in fields], align=True)


_RESULT = record_type("csx_result")
_TOKEN_PROB = record_type("csx_token_prob")
_ALTERNATIVE = record_type("csx_alternative")
GPU_RESULT = record_type("csx_gpu_result")


class Results:
    """The results of `run`, with an entry for each row.

    For a row that failed, and for what was not asked for, a token is -1 and a float is NaN.
    """

    def __init__(self, rows: int, sparse: int, alternatives: int) -> None:
        self._records = np.zeros(rows, _RESULT)
        self._records["token"] = -1
        self._sparse = np.empty((rows, sparse), _TOKEN_PROB)
        self._alternatives = np.empty((rows, alternatives), _ALTERNATIVE)

    def __len__(self) -> int:
        return len(self._records)

    def _cut_to(self, rows: int) -> None:
        self._records = self._records[:rows]
        self._sparse, self._alternatives = self._sparse[:rows], self._alternatives[:rows]

    @property
    def status(self) -> NDArray[np.int32]:
        """`Status.OK`, which is 0, or why the row failed."""
        return self._records["status"]

    @property
    def token(self) -> NDArray[np.int32]:
        return self._records["token"]

    @property
    def log_prob(self) -> NDArray[np.float32]:
        """The token's log-probability under q."""
        return self._records["log_prob"]

    @property
    def raw_log_prob(self) -> NDArray[np.float32]:
        """The token's log-probability under the softmax of the logits as they were given."""
        return self._records["raw_log_prob"]

    @property
    def metrics(self) -> dict[str, NDArray[Any]]:
        """A column for each name in `METRICS`."""
        return {name: self._records[name] for name in METRICS}

    @property
    def sparse(self) -> list[NDArray[np.void]]:
        """The tokens with mass, best first, as records with the fields `id` and `prob`."""
        return [row[:count] for row, count in zip(self._sparse, self.sparse_count, strict=True)]

    @property
    def sparse_count(self) -> NDArray[np.uint32]:
        """How many tokens have mass, which may be more than `sparse` had room for."""
        return self._records["sparse_count"]

    @property
    def alternatives(self) -> list[NDArray[np.void]]:
        """The likeliest tokens, as records with the fields `id`, `log_prob` and `raw_log_prob`."""
        counts = self._records["alternative_count"]
        return [row[:count] for row, count in zip(self._alternatives, counts, strict=True)]

    @property
    def gap(self) -> NDArray[np.float32]:
        """The objective at q is at most this far below its optimum."""
        return self._records["gap"]

    @property
    def iterations(self) -> NDArray[np.uint32]:
        """Steps of mirror ascent, or rounds of the exact solver's search."""
        return self._records["iterations"]

    @property
    def solver(self) -> list[str | None]:
        """One of "greedy", "closed_form", "mirror_ascent" and "exact"."""
        return [_SOLVERS.get(code) for code in self._records["solver"]]

    @property
    def backend(self) -> list[str | None]:
        """Either "cpu" or "gpu"."""
        return [BACKEND_NAMES.get(code) for code in self._records["backend"]]
