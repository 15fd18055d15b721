"""Writes the report: tables in Markdown, the same figures in JSON, and the plots."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from .markdown import Quote, for_markdown, for_terminal, markdown_table
from .metrics import NEED_A_REFERENCE, Metric
from .plan import Plan
from .plots import plot_divergence_utility, plot_pass_at_k
from .results import Results
from .statistics import CONFIDENCE, MIN_PROBLEMS
from .summary import Estimate, Table, estimate, is_against_model, is_comparable, tabulate

SUMMARY_VERSION = 1
# Less than this is the rounding of a difference that is exactly 0.
_ZERO = 1e-12

_Rows = list[tuple[Metric, dict[str, Estimate]]]


def write_report(plan: Plan, results: Results, folder: Path) -> str:
    """Covers the problems that every decoder has finished, and returns the tables."""
    table = tabulate(plan, results)
    problems = len(table[plan.entrants[0].name])
    if problems == 0:
        return f"No problem is finished by every decoder yet. {_how_to_finish(plan)}"
    rows = [(metric, estimate(metric, table)) for metric in plan.metrics]
    summary = {
        "format": "composimplex-eval-summary",
        "version": SUMMARY_VERSION,
        "problems": problems,
        "samples": plan.experiment.run.num_samples,
        "baseline": plan.entrants[0].name,
        "draws": {entrant.name: entrant.draws for entrant in plan.entrants},
        "reference": "model" if is_against_model(table) else "each decoder's own",
        "faults": _faults(plan, table, for_terminal),
        "metrics": {
            metric.key: {name: asdict(each) for name, each in estimates.items()}
            for metric, estimates in rows
        },
    }
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    text = "\n\n".join(_paragraphs(plan, table, rows, for_markdown))
    pictures = "![pass@k](pass_at_k.png)\n\n![Divergence and utility](divergence_utility.png)"
    (folder / "report.md").write_text(f"{text}\n\n{pictures}\n", encoding="utf-8")
    plot_pass_at_k(table, folder / "pass_at_k.png")
    plot_divergence_utility(table, folder / "divergence_utility.png")
    return "\n\n".join(_paragraphs(plan, table, rows, for_terminal))


def _how_to_finish(plan: Plan) -> str:
    if plan.task_fault:
        return "The rest cannot be generated or graded from this task file."
    return "Run the command again to go on."


def plan_faults(plan: Plan, quote: Quote) -> list[str]:
    """The ways in which a stored run differs from what its experiment and task files now say."""
    faults = [
        f'"{quote(entrant.name)}" is not its preset. An earlier release began this run, and put '
        "the sampler's keys over the preset's: it draws at temperature "
        f"{entrant.decoder.config['temperature']:g}, as the first line of results.jsonl says."
        for entrant in plan.entrants
        if entrant.has_samplers_keys
    ]
    if plan.task_fault:
        faults.append(
            f"{quote(plan.task_fault)} So these are the stored problems with their stored grades, "
            "which may rest on other prompts and answers than the file's."
        )
    return faults


def _faults(plan: Plan, table: Table, quote: Quote) -> list[str]:
    """What is wrong with a stored run that only new completions could put right."""
    faults = plan_faults(plan, quote)
    keys = [metric.key for metric in plan.metrics]
    if any(key.startswith("sc_") for key in keys):
        faults += [
            f'The votes of "{quote(name)}" are unweighted, which understates its SC@k: an earlier '
            "release stored its distinct samples without their probabilities."
            for name, row in table.items()
            if row[0].draws == "distinct" and not row[0].ranks
        ]
    if not is_against_model(table):
        faults.append(
            "Divergences and utilities were measured on each decoder's own support, so they are "
            f"not compared ({', '.join(NEED_A_REFERENCE)})."
        )
    return faults


def _paragraphs(plan: Plan, table: Table, rows: _Rows, quote: Quote) -> list[str]:
    experiment, names = plan.experiment, list(table)
    problems = len(table[names[0]])
    finishes = [c.finish for row in table.values() for each in row for c in each.completions]
    paragraphs = [
        f"# {experiment.benchmark.upper()}, {quote(experiment.model_name)}",
        (
            f"Problems: {problems}. Samples of each: {experiment.run.num_samples}. "
            f"Cut off at the token limit: {finishes.count('length') / len(finishes):.0%}."
        ),
    ]
    if problems < len(plan.problems):
        paragraphs.append(
            f"**Unfinished: {problems} of {len(plan.problems)} problems.** {_how_to_finish(plan)}"
        )
    if faults := _faults(plan, table, quote):
        advice = "**To put these right, start again in another `run.output_dir`:**"
        paragraphs += [advice, "\n".join(f"- {fault}" for fault in faults)]
    paragraphs.append(_markdown(names, rows, _value, quote))
    compared = [row for row in rows if is_comparable(row[0], table)]
    if len(names) > 1 and compared:
        heading = f"Differences from {quote(names[0])}"
        note = f"A figure from fewer than {MIN_PROBLEMS} problems gets no interval."
        if any(each.difference_interval for _, row in compared for each in row.values()):
            heading += f", with {CONFIDENCE:.0%} paired bootstrap intervals"
            note = (
                f"`*` marks an interval that excludes 0. Among many, some do so by chance. {note}"
            )
        paragraphs += [f"{heading}:", _markdown(names[1:], compared, _difference, quote), note]
    return paragraphs


def _number(metric: Metric, value: float, sign: str = "") -> str:
    value = 0 if abs(value) < _ZERO else value
    if metric.kind == "accuracy":
        return f"{100 * value:{sign}.1f}"
    return f"{value:{sign}.{1 if abs(value) >= 10 or metric.key == 'completion_tokens' else 3}f}"


def _value(metric: Metric, each: Estimate) -> str:
    return _number(metric, each.value)


def _difference(metric: Metric, each: Estimate) -> str:
    text = _number(metric, each.difference or 0, "+")
    if each.difference_interval is None:
        return text
    low, high = each.difference_interval
    mark = " *" if low > _ZERO or high < -_ZERO else ""
    return f"{text} [{_number(metric, low, '+')}, {_number(metric, high, '+')}]{mark}"


def _markdown(
    names: list[str], rows: _Rows, cell: Callable[[Metric, Estimate], str], quote: Quote
) -> str:
    lines = [["", *map(quote, names)]]
    for metric, estimates in rows:
        label = f"{metric.label} (%)" if metric.kind == "accuracy" else metric.label
        lines.append([label, *(cell(metric, estimates[n]) if estimates else "n/a" for n in names)])
    return markdown_table(lines)
