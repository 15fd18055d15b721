"""An experiment made ready to run: everything is checked here, before a model is loaded."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from .decoders import Entrant, make_entrants
from .experiment import Backend, Experiment
from .metrics import Metric, choose_metrics
from .results import Key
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
    """The baseline is the first."""
    metrics: list[Metric]
    settings: dict[str, Any]
    """What a results file must agree on. More samples or problems change no completion."""

    def keys(self, entrant: Entrant, problem: Problem) -> list[Key]:
        return [(entrant.name, problem.id, n) for n in range(self.experiment.run.num_samples)]


def make_plan(experiment: Experiment, backend: Backend, allow_code_execution: bool) -> Plan:
    entrants = make_entrants(experiment)
    task = make_task(experiment, allow_code_execution)
    metrics = choose_metrics(task)
    problems = load_problems(task)
    digest = hashlib.sha256()
    for problem in problems:
        fields = [problem.id, problem.prompt, problem.reference]
        digest.update(json.dumps(fields, sort_keys=True).encode())
    shared = {"model_name", "benchmark", "dtype", "chat_template"}
    settings = {
        **experiment.model_dump(include=shared | {"add_bos_token", "stop_sequences"}),
        "backend": backend,
        "engine": experiment.engine_options(backend).model_dump(exclude=_SCHEDULING),
        "seed": experiment.run.seed,
        "problems_sha256": digest.hexdigest(),
        "decoders": {entrant.name: entrant.settings() for entrant in entrants},
    }
    chosen = problems[: experiment.run.max_examples]
    return Plan(experiment, backend, task, chosen, entrants, metrics, settings)


def completion_seed(run_seed: int, problem: str, sample: int) -> int:
    """The same for every decoder, and unrelated between problems. Exact in a JSON double."""
    digest = hashlib.sha256(json.dumps([run_seed, problem, sample]).encode()).digest()
    return int.from_bytes(digest[:8]) >> 11
