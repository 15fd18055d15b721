"""Averages the metrics over problems, and compares each decoder with the baseline."""

from dataclasses import dataclass

import numpy as np

from .metrics import Attempts, Metric
from .plan import Plan
from .results import Results
from .scoring import finished_problems
from .statistics import Floats, Interval, bootstrap_interval

Table = dict[str, list[Attempts]]
"""For each decoder, the baseline first, its attempts at the same problems."""


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: Interval | None = None
    difference: float | None = None
    """From the baseline."""
    difference_interval: Interval | None = None


def tabulate(plan: Plan, results: Results) -> Table:
    problems = finished_problems(plan, results)
    table: Table = {entrant.name: [] for entrant in plan.entrants}
    for entrant in plan.entrants:
        for problem in problems:
            keys = plan.keys(entrant, problem)
            diversity = results.diversities.get((entrant.name, problem.id))
            table[entrant.name].append(
                Attempts(
                    problem,
                    [results.completions[key] for key in keys],
                    [results.grades[key] for key in keys],
                    diversity.value if diversity else None,
                    entrant.draws,
                )
            )
    return table


def estimate(metric: Metric, table: Table) -> dict[str, Estimate]:
    """For each decoder; for none, if the metric applies to no problem."""
    estimates: dict[str, Estimate] = {}
    baseline: Floats | None = None
    for name, row in table.items():
        values = np.array([v for v in map(metric.value, row) if v is not None], dtype=np.float64)
        if len(values) == 0:
            return {}
        value = float(values.sum()) / (sum(map(metric.per, row)) if metric.per else len(values))
        if metric.kind == "time":
            estimates[name] = Estimate(value)
        elif baseline is None:
            baseline = values
            estimates[name] = Estimate(value, bootstrap_interval(values))
        else:
            paired = values - baseline
            estimates[name] = Estimate(
                value, bootstrap_interval(values), float(paired.mean()), bootstrap_interval(paired)
            )
    return estimates
