"""LiveCodeBench v6: a completion is correct if its program passes every test."""

import base64
import io
import json
import pickle
import re
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal, InvalidOperation
from typing import Any

from ..experiment import Experiment
from ..files import HUB_PREFIX
from ..records import Row
from ..sandbox import Sandbox
from .base import Problem, Task, Verdict

STDIN_INSTRUCTION = (
    "Write a Python program that reads from standard input and prints to standard output. "
    "Give it in one ```python code block."
)
STARTER_INSTRUCTION = "Complete this Python code, and give it whole in one ```python code block."


class _StringUnpickler(pickle.Unpickler):
    """The published file pickles a string. A pickle that names any code is refused."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it names the code {module}.{name}")


def _unpack_tests(packed: Any) -> list[tuple[str, str]]:
    """Inputs and outputs, from a list, its JSON, or that JSON pickled, deflated and in base64."""
    if isinstance(packed, str) and not packed.lstrip().startswith("["):
        packed = _StringUnpickler(io.BytesIO(zlib.decompress(base64.b64decode(packed)))).load()
    tests = json.loads(packed) if isinstance(packed, str) else packed
    pairs = [(test["input"], test["output"]) for test in tests]
    if not all(isinstance(text, str) for pair in pairs for text in pair):
        raise TypeError("an input or output is not a string")
    return pairs


def _program(response: str) -> str:
    """The last Python code block, or the whole response if it has none."""
    blocks = re.findall(r"```([\w+]*)[^\n`]*\n(.*?)(?:```|\Z)", response, re.DOTALL)
    python = [code for language, code in blocks if language.lower().startswith("py")]
    unnamed = [code for language, code in blocks if not language and code.strip()]
    return str((python or unnamed or [response.partition("```")[0]])[-1])


def _same_line(printed: str, expected: str) -> bool:
    try:
        return printed.strip() == expected.strip() or (
            [Decimal(word) for word in printed.split()]
            == [Decimal(word) for word in expected.split()]
        )
    except InvalidOperation:
        return False


def _same_output(printed: str, expected: str) -> bool:
    lines, wanted = printed.strip().split("\n"), expected.strip().split("\n")
    return len(lines) == len(wanted) and all(map(_same_line, lines, wanted))


def _same_value(returned: str, expected: str) -> bool:
    try:
        return bool(json.loads(returned) == json.loads(expected))
    except (ValueError, RecursionError):
        return False


class LiveCodeBench(Task):
    hub_file = f"{HUB_PREFIX}livecodebench/code_generation_lite/test6.jsonl"
    id_fields = ("question_id", "id")
    prompt_fields = ("question_content",)
    runs_code = True
    has_hard_problems = True

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        limits = experiment.evaluation
        self._sandbox = Sandbox(limits.timeout, limits.memory_mb)
        self.grader = f"tests 2, {limits.timeout:g} s, {limits.memory_mb} MB"

    def problem(self, id: str, row: Row) -> Problem:
        # The tests stay packed until they run: unpacked, the published ones fill gigabytes.
        suites = {name: row.get(name) or [] for name in ("public_test_cases", "private_test_cases")}
        count = 0
        for name, packed in suites.items():
            try:
                count += len(_unpack_tests(packed))
            except (ValueError, TypeError, KeyError, EOFError, zlib.error, pickle.PickleError) as e:
                raise row.error(f'"{name}" cannot be read: {e!r}') from e
        if count == 0:
            raise row.error("the problem has no tests")
        metadata = row.get("metadata") or {}
        try:
            function = (json.loads(metadata) if isinstance(metadata, str) else metadata).get(
                "func_name"
            )
        except (ValueError, AttributeError) as error:
            raise row.error('"metadata" must be a JSON object') from error
        starter = row.get("starter_code")
        instruction = (
            f"{STARTER_INSTRUCTION}\n\n```python\n{starter}\n```" if starter else STDIN_INSTRUCTION
        )
        return Problem(
            id,
            f"{row.text('question_content')}\n\n{instruction}",
            {"function": function, "suites": list(suites.values())},
            hard=row.text("difficulty").strip().lower() == "hard",
        )

    def grade(self, problem: Problem, response: str) -> Verdict:
        program, function = _program(response), problem.reference["function"]
        same = _same_value if function else _same_output
        tests = (test for suite in problem.reference["suites"] for test in _unpack_tests(suite))
        for number, (given, expected) in enumerate(tests, 1):
            outcome = self._sandbox.run(program, given, function)
            if outcome.failure or not same(outcome.output, expected):
                return Verdict(False, reason=f"test {number}: {outcome.failure or 'wrong answer'}")
        return Verdict(True)

    def grade_all(self, responses: Iterable[tuple[Problem, str]]) -> Iterator[Verdict]:
        with ThreadPoolExecutor(self.experiment.evaluation.num_workers) as pool:
            yield from pool.map(lambda pair: self.grade(*pair), responses)
