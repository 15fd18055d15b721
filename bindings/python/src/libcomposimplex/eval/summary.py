"""Averages the metrics over problems, and compares each decoder with the baseline."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from .metrics import NEED_A_REFERENCE, Attempts, Metric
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
    """The value less the baseline's."""
    difference_interval: Interval | None = None


def tabulate(plan: Plan, results: Results) -> Table:
    problems = finished_problems(plan, results)
    completions = {
        entrant.name: [
            [results.completions[key] for key in plan.keys(entrant, problem)]
            for problem in problems
        ]
        for entrant in plan.entrants
    }
    # Releases 1.0 and 1.1 stored no figures against the model. If any completion lacks them, the
    # whole report uses each decoder's own reference, so that it never mixes the two.
    has_one_reference = all(
        each.against_model for groups in completions.values() for each in chain(*groups)
    )
    table: Table = {entrant.name: [] for entrant in plan.entrants}
    for entrant in plan.entrants:
        has_ranks = all(each.rank for each in chain(*completions[entrant.name]))
        for problem, group in zip(problems, completions[entrant.name], strict=True):
            diversity = results.diversities.get((entrant.name, problem.id))
            table[entrant.name].append(
                Attempts(
                    problem,
                    group,
                    [results.grades[each.key] for each in group],
                    diversity.value if diversity else None,
                    entrant.draws,
                    [each.rank for each in group if has_ranks and each.rank],
                    has_one_reference,
                )
            )
    return table


def is_against_model(table: Table) -> bool:
    return all(row[0].is_against_model for row in table.values())


def is_comparable(metric: Metric, table: Table) -> bool:
    """Whether a difference between decoders means something."""
    return metric.kind != "time" and (metric.key not in NEED_A_REFERENCE or is_against_model(table))


def estimate(metric: Metric, table: Table) -> dict[str, Estimate]:
    """Each decoder's estimate. It is empty if the metric applies to no problem."""
    estimates: dict[str, Estimate] = {}
    baseline: Floats | None = None
    for name, row in table.items():
        values = np.array([v for v in map(metric.value, row) if v is not None], dtype=np.float64)
        if len(values) == 0:
            return {}
        value = float(values.sum()) / (sum(map(metric.per, row)) if metric.per else len(values))
        if metric.kind == "time":
            estimates[name] = Estimate(value)
        elif baseline is None or not is_comparable(metric, table):
            baseline = values
            estimates[name] = Estimate(value, bootstrap_interval(values))
        else:
            paired = values - baseline
            estimates[name] = Estimate(
                value, bootstrap_interval(values), float(paired.mean()), bootstrap_interval(paired)
            )
    return estimates
