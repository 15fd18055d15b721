"""Carries each step's metrics out of vLLM's workers."""

from __future__ import annotations

import pkgutil
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._results import METRICS

if TYPE_CHECKING:
    from vllm import LLM
    from vllm.config import VllmConfig

# A worker's metrics, by label and step. If a step is solved again, as after a rejected draft, the
# new record replaces the old.
_recorded: dict[str, dict[int, list[float]]] = {}


class MetricsExtension:
    """Name it as the engine's `worker_extension_cls` to have metrics recorded."""

    def composimplex_take_metrics(self) -> dict[str, list[tuple[int, list[float]]]]:
        taken = {label: list(steps.items()) for label, steps in _recorded.items()}
        _recorded.clear()
        return taken


def take_metrics(llm: LLM) -> dict[str, dict[str, NDArray[np.float64]]]:
    """Fetches and forgets what was recorded: by label, then by name, a value for each step.

    A request's label is its `extra_args["composimplex_metrics"]`. vLLM may solve a step past a
    request's end, so cut each array at the number of generated tokens. A failed step is NaN.
    """
    tables = take_tables(llm).items()
    return {label: dict(zip(METRICS, table.T, strict=False)) for label, table in tables}


def take_tables(llm: LLM) -> dict[str, NDArray[np.float64]]:
    """As `take_metrics`, but as a table with a row for each step and every recorded column."""
    merged: dict[str, dict[int, list[float]]] = {}
    for taken in llm.collective_rpc("composimplex_take_metrics"):
        for label, steps in taken.items():
            merged.setdefault(label, {}).update(steps)
    by_label = {}
    for label, steps in merged.items():
        rows = list(steps.values())
        by_label[label] = np.full((max(steps) + 1, len(rows[0])), np.nan)
        by_label[label][list(steps)] = rows
    return by_label


def is_enabled(vllm_config: VllmConfig, extension: type = MetricsExtension) -> bool:
    """Whether the engine has the worker extension that takes the records away.

    Without it nothing may be recorded, or a client could fill the worker's memory.
    """
    name = vllm_config.parallel_config.worker_extension_cls
    return bool(name) and issubclass(pkgutil.resolve_name(name), extension)


def record(label: str, step: int, values: list[float]) -> None:
    if step >= 0:
        _recorded.setdefault(label, {})[step] = values
