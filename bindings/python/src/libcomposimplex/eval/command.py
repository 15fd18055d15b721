"""`composimplex eval`: generates, grades and reports."""

import argparse
import math
import time
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from .. import __version__
from .errors import notify
from .experiment import Backend, load_experiment
from .generation import generate
from .markdown import for_terminal
from .plan import make_plan
from .report import plan_faults, write_report
from .results import open_results, read_results
from .scoring import grade, measure_diversity


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiment", type=Path, help="a YAML or JSON file")
    parser.add_argument(
        "--backend",
        choices=get_args(Backend),
        default="transformers",
        help="the engine that runs the model (default: transformers)",
    )
    parser.add_argument(
        "--allow-code-execution",
        action="store_true",
        help="run the model's programs, in a sandbox, to grade them",
    )
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument(
        "--minutes",
        type=_minutes,
        default=math.inf,
        help="start no more batches after this long, and report on what is finished",
    )
    extent.add_argument(
        "--report-only",
        action="store_true",
        help="generate nothing, and import no regulariser; report on what is finished",
    )


def _minutes(text: str) -> float:
    try:
        if float(text) >= 0:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number of 0 or more, but found {text}")


def run(arguments: argparse.Namespace) -> int:
    deadline = time.monotonic() + 60 * arguments.minutes
    experiment = load_experiment(arguments.experiment)
    folder = experiment.output_dir(arguments.backend)
    path = folder / "results.jsonl"
    stored, _ = read_results(path)
    generates = not arguments.report_only
    plan = make_plan(
        experiment, arguments.backend, arguments.allow_code_execution, stored, generates
    )
    for fault in plan_faults(plan, for_terminal):
        notify(fault)
    versions = {"libcomposimplex": __version__, plan.backend: _installed(plan.backend)}
    with open_results(path, plan.settings, versions) as file:
        if generates:
            generate(plan, file, deadline)
        if plan.task_fault is None:
            grade(plan, file)
        measure_diversity(plan, file)
        print(write_report(plan, file.results, folder))
    print(f"\nThe files are in {folder}.")
    return 0


def _installed(package: str) -> str:
    try:
        return version(package)
    except ModuleNotFoundError:  # A report needs no engine.
        return "unknown"
