"""LiveCodeBench on problems of our own in its published format, and the sandbox."""

import base64
import json
import os
import pickle
import socket
import subprocess
import sys
import uuid
import zlib
from pathlib import Path

import pytest

from libcomposimplex.eval.errors import EvalError
from libcomposimplex.eval.sandbox import Outcome, Sandbox


def suite(kind, *pairs):
    return json.dumps([{"input": i, "output": o, "testtype": kind} for i, o in pairs])


def packed(value):
    return base64.b64encode(zlib.compress(pickle.dumps(value))).decode()


SUM = {
    "question_id": "abc1_a",
    "question_content": "Print the sum of two numbers.",
    "platform": "atcoder",
    "starter_code": "",
    "difficulty": "easy",
    "public_test_cases": suite("stdin", ("1 2\n", "3\n")),
    "private_test_cases": packed(suite("stdin", (f"{10**17} 1\n", f"{10**17 + 1}\n"))),
    "metadata": "{}",
}
ENDS = {
    "question_id": "3001",
    "question_content": "Return the least and the greatest number, each plus k.",
    "platform": "leetcode",
    "starter_code": "class Solution:\n    def ends(self, nums: List[int], k: int) -> List[int]:\n",
    "difficulty": "hard",
    "public_test_cases": suite("functional", ("[3, 1, 2]\n0", "[1, 3]")),
    "private_test_cases": suite("functional", ("[5]\n2", "[7, 7]")),
    "metadata": '{"func_name": "ends"}',
}


def test_programs_on_standard_input(load_task):
    task, (problem,) = load_task("LIVECODEBENCH_V6", [SUM], evaluation={"timeout": 4})
    right = "print(sum(map(int, input().split())), ' ')"
    reasons = {
        right: None,
        f"```python\nwrong\n```\nNo:\n```python\n{right}\n```\nPrints:\n```\n3\n```": None,
        f"if __name__ == '__main__':\n    {right}\n    exit()": None,
        f"{right}\nexit(1)": None,
        f"{right}\nsys.exit('done')": None,
        "exit(97)": "test 1: wrong answer",
        "print(3)": "test 2: wrong answer",
        "print(sum(map(float, input().split())))": "test 2: wrong answer",
        "": "test 1: wrong answer",
        "print(3": "test 1: compile error",
        f"{right}\n1 / 0": "test 1: crash",
        f"{right}\nimport time\ntime.sleep(60)": "test 1: time-out",
    }
    verdicts = list(task.grade_all((problem, response) for response in reasons))
    assert [verdict.reason for verdict in verdicts] == list(reasons.values())
    assert [verdict.correct for verdict in verdicts] == [not each for each in reasons.values()]
    assert not problem.hard


def test_programs_that_are_called(load_task):
    task, (problem,) = load_task("LIVECODEBENCH_V6", [ENDS])
    assert problem.hard
    assert ENDS["starter_code"] in problem.prompt

    def reason(body):
        return task.grade(problem, f"```python\n{ENDS['starter_code']}        {body}\n```").reason

    assert reason("print('debug'); return nsmallest(1, nums)[0] + k, max(nums) + k") is None
    assert reason("return [min(nums), max(nums)]") == "test 2: wrong answer"
    assert reason("print('[1, 3]'); sys.exit(0)") == "test 1: wrong answer"
    assert reason("sys.exit(1)") == "test 1: wrong answer"
    assert task.grade(problem, "class Solution: pass").reason == "test 1: crash"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"private_test_cases": packed(len)}, "names the code builtins.len"),
        ({"private_test_cases": "not base64"}, 'line 1: "private_test_cases" cannot be read'),
        ({"private_test_cases": "[]", "public_test_cases": "[]"}, "line 1: the problem has no"),
    ],
)
def test_bad_tests_are_refused(load_task, changes, message):
    with pytest.raises(EvalError, match=message):
        load_task("LIVECODEBENCH_V6", [{**SUM, **changes}])


@pytest.fixture(scope="module")
def sandbox():
    return Sandbox(timeout=20, memory_mb=256)


def test_there_is_no_network(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        program = f"""
import socket
try:
    socket.create_connection({listener.getsockname()}, 5)
    print("connected")
except OSError:
    print("refused")
"""
        assert sandbox.run(program, "") == Outcome("refused\n")
        assert subprocess.check_output([sys.executable, "-c", program]) == b"connected\n"


def test_the_users_files_and_variables_are_out_of_reach(sandbox, tmp_path, monkeypatch):
    (tmp_path / "notes").write_text("mine")
    monkeypatch.setenv("NOTE", "mine")
    scratch = f"/tmp/{uuid.uuid4()}"
    program = f"""
import os
open({scratch!r}, "w").close()
print(os.path.exists({str(tmp_path / "notes")!r}), "NOTE" in os.environ, os.getuid() == 0)
print(os.access(sys.prefix, os.W_OK), os.access("/", os.W_OK))
"""
    assert sandbox.run(program, "") == Outcome("False False False\nFalse False\n")
    assert not os.path.exists(scratch)


def test_memory_output_and_processes_are_limited(sandbox):
    assert sandbox.run("bytearray(100 << 20)", "") == Outcome("")
    assert sandbox.run("bytearray(300 << 20)", "").failure == "out of memory"
    assert sandbox.run("for _ in range(70): print('x' * (1 << 20))", "").failure == "crash"
    children = "import subprocess\nfor _ in range({}): subprocess.Popen(['sleep', '5'])"
    assert sandbox.run(children.format(2), "") == Outcome("")
    assert sandbox.run(children.format(20), "").failure == "crash"


def test_a_time_out_leaves_no_process_behind():
    mark = f"30.{uuid.uuid4().int % 10**12}"
    program = f"import subprocess\nsubprocess.run(['sleep', '{mark}'], start_new_session=True)"
    sandbox = Sandbox(timeout=3, memory_mb=256)
    assert sandbox.run(program, "").failure == "time-out"
    sandbox.run("", "")  # Gives the kernel a moment.
    lists = subprocess.run(
        ["cat", *Path("/proc").glob("[0-9]*/cmdline")], capture_output=True, check=False
    )
    assert lists.stdout and mark.encode() not in lists.stdout


def test_nothing_runs_without_a_working_sandbox(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EvalError, match="needs Linux and bubblewrap"):
        Sandbox(5, 256)
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(EvalError, match="the sandbox cannot start: no namespaces"):
        Sandbox(5, 256)
