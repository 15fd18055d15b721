"""The metrics that a config can name. Each gives a value for one decoder on one problem."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from .. import METRICS
from .errors import EvalError, suggest
from .experiment import Draws
from .results import Completion, Grade, Rank
from .statistics import importance_weights, majority, pass_at_k, spread_pass_at_k, subgroups, tally
from .tasks.base import Problem, Task

DIVERSITY = "semantic_reasoning_diversity"
NEED_A_REFERENCE = ("kl_q_p", "js_q_p", "topm_coverage", "diversity_gap")
_FAMILIES = ("pass_at_k", "sc_at_k", "all_pass_at_k")
_SINGLES = (
    *("hard_pass_at_1", "distinct_answers", DIVERSITY),
    *("latency", "throughput", "completion_tokens", *METRICS),
)
_DEFAULTS = (
    *("pass_at_k", "sc_at_k", "all_pass_at_k", "hard_pass_at_1", "distinct_answers", DIVERSITY),
    *("latency", "throughput", "completion_tokens"),
    *("kl_q_p", "js_q_p", "entropy", "topm_coverage", "diversity_gap"),
)


@dataclass(frozen=True)
class Attempts:
    """One decoder's graded completions of one problem, in order."""

    problem: Problem
    completions: Sequence[Completion]
    grades: Sequence[Grade]
    diversity: float | None
    draws: Draws
    ranks: Sequence[Rank]
    """The samples' ranks, if the draws are distinct and every completion was stored with one."""
    is_against_model: bool
    """Whether every completion in the report was measured against the model's distribution."""

    @property
    def correct(self) -> list[bool]:
        return [grade.correct for grade in self.grades]

    def first(self, k: int) -> list[Grade]:
        """The grades of k samples that are distributed as a group of k would be."""
        chosen = subgroups(len(self.grades), k)[0] if self.draws == "spread" else range(k)
        return [self.grades[index] for index in chosen]

    def weights(self, k: int) -> list[float] | None:
        """What each of the first k counts for in a vote, or None if they count alike."""
        ranks = [rank for rank in self.ranks[:k] if rank.votes]
        if not ranks:
            return None
        weights = importance_weights([rank.log_prob for rank in ranks], ranks[-1].next_score)
        return weights + [0] * (k - len(ranks))

    def distribution(self, name: str) -> float:
        def of(completion: Completion) -> float:
            compared = completion.against_model if self.is_against_model else None
            return {**completion.distribution, **(compared or {})}[name]

        return fmean(map(of, self.completions))

    def pass_at(self, k: int) -> float:
        """An unbiased estimate of the chance that k samples, drawn this way, have a right one."""
        if self.draws == "distinct":  # A later sample is less likely than an earlier one.
            return any(self.correct[:k])
        return (spread_pass_at_k if self.draws == "spread" else pass_at_k)(self.correct, k)


@dataclass(frozen=True)
class Metric:
    key: str
    label: str
    value: Callable[[Attempts], float | None]
    """Gives the value for one problem, or None to leave that problem out."""
    kind: Literal["accuracy", "number", "time"] = "number"
    """A time gets no interval: the problems of a batch do not vary independently."""
    per: Callable[[Attempts], float] | None = None
    """Makes the metric a ratio of two totals, instead of a mean."""


def choose_metrics(task: Task, has_spread: bool) -> list[Metric]:
    """The experiment's metrics, or all the usual ones that apply to its task."""
    names = task.experiment.evaluation.metrics
    if names is None:
        names = [name for name in _DEFAULTS if not _obstacle(name, task, has_spread)]
    samples = task.experiment.run.num_samples
    chosen: list[Metric] = []
    for name in names:
        if obstacle := _obstacle(name, task, has_spread):
            raise EvalError(f'evaluation.metrics: "{name}" {obstacle}')
        if name in _SINGLES:
            chosen += _single(name, task)
            continue
        family, _, k = name.rpartition("_at_")
        for each in k_values(samples, has_spread) if k == "k" else [int(k)]:
            chosen += _at_k(family, each, task)
    return list({metric.key: metric for metric in chosen}.values())


def k_values(samples: int, has_spread: bool) -> list[int]:
    """The powers of two below the number of samples, and that number."""
    powers = (1 << power for power in range((samples - 1).bit_length()))
    return [k for k in powers if not has_spread or samples % k == 0] + [samples]


def _obstacle(name: str, task: Task, has_spread: bool) -> str | None:
    samples = task.experiment.run.num_samples
    numbered = re.fullmatch(r"(?:pass|sc|all_pass)_at_([0-9]+)", name)
    if not numbered and name not in _FAMILIES + _SINGLES:
        return f"is unknown; {suggest(name, _FAMILIES + _SINGLES)}"
    if numbered and not 1 <= int(numbered[1]) <= samples:
        return f"needs a k from 1 to run.num_samples, which is {samples}"
    if numbered and has_spread and samples % int(numbered[1]):
        return f"needs a k that divides run.num_samples, which is {samples}, for spread draws"
    if name.startswith("sc_") and not task.has_votes:
        return (
            "needs an answer from each completion to vote on, which only MATH, GPQA, and CUSTOM "
            "with `match: exact` or `match: math` give. Use one of those, or `pass_at_k`"
        )
    if name == "hard_pass_at_1" and not task.has_hard_problems:
        return "is for LIVECODEBENCH_V6"
    if name == DIVERSITY and samples < 2:
        return "needs run.num_samples of 2 or more"
    return None


def _at_k(family: str, k: int, task: Task) -> list[Metric]:
    def vote(attempts: Attempts) -> float:
        grades = attempts.first(k)
        answers = [grade.answer for grade in grades]
        winner = majority(answers, task.same_answer, attempts.weights(k))
        return winner is not None and grades[winner].correct

    def all_pass(attempts: Attempts) -> float:
        return all(grade.correct for grade in attempts.first(k))

    if family == "sc":
        return [Metric(f"sc_at_{k}", f"SC@{k}", vote, "accuracy")]
    if family == "all_pass":
        return [Metric(f"all_pass_at_{k}", f"all-pass@{k}", all_pass, "accuracy")]
    return pass_metrics(k)


def pass_metrics(k: int, hard_only: bool = False) -> list[Metric]:
    """Two metrics: the unbiased pass@k, and the paper's "any of the first k is right"."""

    def unbiased(attempts: Attempts) -> float | None:
        return attempts.pass_at(k) if attempts.problem.hard or not hard_only else None

    def first(attempts: Attempts) -> float | None:
        passed = any(grade.correct for grade in attempts.first(k))
        return passed if attempts.problem.hard or not hard_only else None

    key, label = (
        (f"hard_pass_at_{k}", f"hard pass@{k}") if hard_only else (f"pass_at_{k}", f"pass@{k}")
    )
    return [
        Metric(key, label, unbiased, "accuracy"),
        Metric(f"{key}_first", f"{label}, first {k}", first, "accuracy"),
    ]


def _mean(of: Callable[[Completion], float]) -> Callable[[Attempts], float]:
    return lambda attempts: fmean(map(of, attempts.completions))


def distribution_metric(name: str) -> Metric:
    return Metric(name, name, lambda attempts: attempts.distribution(name))


def _distinct(attempts: Attempts, task: Task) -> int:
    """Counts the different answers, or the different texts if the grader picks out no answer."""
    if task.has_votes:
        return len(tally([grade.answer for grade in attempts.grades], task.same_answer))
    return len({completion.text.strip() for completion in attempts.completions})


def _single(name: str, task: Task) -> list[Metric]:
    tokens = _mean(lambda completion: completion.tokens)
    seconds = _mean(lambda completion: completion.engine_seconds)
    if name == "hard_pass_at_1":
        return pass_metrics(1, hard_only=True)
    if name == "distinct_answers":
        return [Metric(name, "distinct answers", lambda attempts: _distinct(attempts, task))]
    if name == DIVERSITY:
        return [Metric(name, "semantic diversity", lambda attempts: attempts.diversity)]
    if name == "completion_tokens":
        return [Metric(name, "tokens in a completion", tokens)]
    if name == "throughput":
        return [Metric(name, "tokens a second", tokens, "time", per=seconds)]
    if name == "latency":
        return [
            Metric(name, "seconds for a completion", _mean(lambda c: c.latency_seconds), "time"),
            Metric("ms_per_token", "ms for a token", lambda a: 1e3 * seconds(a), "time", tokens),
        ]
    return [distribution_metric(name)]
