"""The tasks: how each is read, prompted and graded."""

from ..errors import EvalError, suggest
from ..experiment import Experiment
from ..files import fetch
from ..records import read_rows
from .base import Problem, Task
from .custom import Custom
from .gpqa import Gpqa
from .ifeval import IfEval
from .livecodebench import LiveCodeBench
from .math500 import Math500

TASKS: dict[str, type[Task]] = {
    "MATH": Math500,
    "GPQA": Gpqa,
    "IFEVAL": IfEval,
    "LIVECODEBENCH_V6": LiveCodeBench,
    "CUSTOM": Custom,
}


def task_name(experiment: Experiment) -> str:
    name = experiment.benchmark.upper()
    if name not in TASKS:
        raise EvalError(f'unknown benchmark "{name}"; {suggest(name, TASKS)}')
    return name


def make_task(experiment: Experiment, allow_code_execution: bool = False) -> Task:
    name = task_name(experiment)
    if experiment.evaluation.match and TASKS[name] is not Custom:
        raise EvalError(f"evaluation.match is for CUSTOM; {name} has its own grader")
    if TASKS[name].runs_code and not allow_code_execution:
        raise EvalError(
            f"{name} is graded by running the model's code in a sandbox. "
            "Pass --allow-code-execution to agree to that."
        )
    return TASKS[name](experiment)


def load_problems(task: Task) -> list[Problem]:
    """All of the task's problems, in the file's order. One without an id gets its number."""
    source = task.experiment.data_file or task.hub_file
    if source is None:
        raise EvalError("benchmark CUSTOM needs a data_file of prompts and answers")
    problems: dict[str, Problem] = {}
    for number, row in enumerate(read_rows(fetch(source), task.prompt_fields), 1):
        id = str(number) if row.get(*task.id_fields) is None else row.text(*task.id_fields).strip()
        if id in problems:
            raise row.error(f'the id "{id}" is used twice')
        problems[id] = task.problem(id, row)
    return list(problems.values())
