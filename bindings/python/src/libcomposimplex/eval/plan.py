"""An experiment made ready to run: everything is checked here, before a model is loaded."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from .._pairing import obstacle_to_distinct, obstacle_to_spread
from .decoders import MAX_GROUP, Entrant, make_entrants
from .errors import EvalError
from .experiment import Backend, Experiment
from .metrics import Metric, choose_metrics
from .results import REPORT_AS_STORED, Key, Results
from .tasks import load_problems, make_task
from .tasks.base import Problem, Task

# Engine options that may change on resuming, say after running out of memory.
_SCHEDULING = {
    "batch_size",
    "device",
    "enforce_eager",
    "gpu_memory_utilization",
    "max_num_batched_tokens",
    "max_num_seqs",
    "tensor_parallel_size",
    "trust_remote_code",
}


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    backend: Backend
    task: Task
    problems: list[Problem]
    entrants: list[Entrant]
    """The decoders to compare, with the baseline first."""
    metrics: list[Metric]
    settings: dict[str, Any]
    """What the results file must agree with. It may gain problems, decoders and samples."""
    task_fault: str | None = None
    """Why the task file does not give the stored run's problems, if it does not.

    `problems` then has only the ids of the stored ones, so nothing can be generated or graded.
    """

    def keys(self, entrant: Entrant, problem: Problem) -> list[Key]:
        return [(entrant.name, problem.id, n) for n in range(self.experiment.run.num_samples)]


def make_plan(
    experiment: Experiment,
    backend: Backend,
    allow_code_execution: bool,
    results: Results | None,
    generates: bool,
) -> Plan:
    """`results` is the stored run to go on with, if there is one.

    Unless it `generates`, none of the experiment's own code is imported, and the task file need not
    match the stored run.
    """
    stored = results.binding_settings() if results else {}
    # A stored run keeps its own setting. Releases 1.0 and 1.1 stored their default, false.
    if experiment.add_bos_token is None:
        experiment = experiment.model_copy(update={"add_bos_token": stored.get("add_bos_token")})
    entrants = make_entrants(experiment, backend, stored.get("decoders"), generates)
    task = make_task(experiment, allow_code_execution)
    for entrant in entrants:
        if entrant.second_row and backend == "vllm":
            raise EvalError(
                f'"{entrant.name}" reads a second row, which needs --backend transformers: '
                "vLLM gives a logits processor only its own model's row"
            )
        if entrant.draws != "independent":
            _check_groups(entrant, experiment.run.num_samples, backend)
    metrics = choose_metrics(task, any(entrant.draws == "spread" for entrant in entrants))
    problems, digest, task_fault = _find_problems(task, results, generates)
    shared = {"model_name", "benchmark", "dtype", "chat_template"}
    settings = {
        **experiment.model_dump(include=shared | {"add_bos_token", "stop_sequences"}),
        "backend": backend,
        "engine": experiment.engine_options(backend).model_dump(exclude=_SCHEDULING),
        "seed": experiment.run.seed,
        "problems_sha256": digest,
        "decoders": {entrant.name: entrant.settings() for entrant in entrants},
    }
    return Plan(experiment, backend, task, problems, entrants, metrics, settings, task_fault)


def _find_problems(
    task: Task, results: Results | None, generates: bool
) -> tuple[list[Problem], str, str | None]:
    """The problems to evaluate, the digest of the whole task, and `Plan.task_fault`."""
    try:
        problems = load_problems(task)
    except EvalError as error:
        if results is None:
            raise
        if generates:
            raise EvalError(f"{error}\n{REPORT_AS_STORED}") from error
        fault = f"The task file cannot be read ({error})."
    else:
        digest = _digest(problems)
        # A run that would mix two tasks is refused later, with any other settings that differ.
        if generates or results is None or digest == results.settings["problems_sha256"]:
            run = task.experiment.run
            chosen = problems[: run.max_examples]
            return halves(chosen)[1] if run.held_out else chosen, digest, None
        fault = "The task file has changed, or the release that began this run misread it."
    ids = dict.fromkeys(problem for _, problem, _ in results.completions)
    return [Problem(id, "", None) for id in ids], results.settings["problems_sha256"], fault


def _digest(problems: list[Problem]) -> str:
    total = hashlib.sha256()
    for problem in problems:
        fields = [problem.id, problem.prompt, problem.reference]
        total.update(json.dumps(fields, sort_keys=True).encode())
    return total.hexdigest()


def _check_groups(entrant: Entrant, samples: int, backend: Backend) -> None:
    place = f'"{entrant.name}" has {entrant.draws} draws, which'
    if samples > MAX_GROUP:
        raise EvalError(f"{place} allow run.num_samples up to {MAX_GROUP}, but it is {samples}")
    is_distinct = entrant.draws == "distinct"
    if is_distinct and backend == "vllm":
        raise EvalError(f"{place} need --backend transformers: vLLM cannot run that beam search")
    if obstacle := (obstacle_to_distinct if is_distinct else obstacle_to_spread)(entrant.decoder):
        raise EvalError(f"{place} {obstacle}")


def halves(problems: list[Problem]) -> tuple[list[Problem], list[Problem]]:
    """The problems that `tune` chooses on, and those that it holds out.

    They are split by a hash of the prompt, so the order of the file does not matter.
    """
    ranked = sorted(problems, key=lambda each: hashlib.sha256(ascii(each.prompt).encode()).digest())
    choosing = {problem.id for problem in ranked[: len(ranked) // 2]}
    return (
        [problem for problem in problems if problem.id in choosing],
        [problem for problem in problems if problem.id not in choosing],
    )


def completion_seed(run_seed: int, problem: str, sample: int) -> int:
    """A seed that every decoder shares. It has 53 bits, so a JSON number holds it exactly."""
    digest = hashlib.sha256(json.dumps([run_seed, problem, sample]).encode()).digest()
    return int.from_bytes(digest[:8]) >> 11
