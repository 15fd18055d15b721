"""Runs inside the sandbox, as a script: sets the limits, then runs one generated program."""

import json
import os
import sys
import types

COMPILE_ERROR = 97
OUT_OF_MEMORY = 98
MAX_FILE_BYTES = 64 << 20
MAX_PROCESSES = 8

# LiveCodeBench lets a solution use these modules, and their names, without importing them.
_MODULES = (
    "string re datetime collections heapq bisect copy math random statistics itertools functools "
    "operator io sys json"
)


def _limit(memory: int, user: int) -> None:
    import resource

    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    for kind, most in (
        (resource.RLIMIT_AS, memory),
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
        (resource.RLIMIT_NPROC, MAX_PROCESSES),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(kind, (most, most))


def _run(program: str, function: str | None) -> None:
    try:
        code = compile(program, "<solution>", "exec")
    except (SyntaxError, ValueError):
        os._exit(COMPILE_ERROR)
    module = types.ModuleType("solution" if function else "__main__")
    sys.modules[module.__name__] = module
    names = vars(module)
    imports = [f"from {name} import *" for name in (*_MODULES.split(), "builtins", "typing")]
    exec("\n".join(imports + [f"import {name}" for name in _MODULES.split()]), names)  # noqa: S102
    sys.setrecursionlimit(50_000)
    sys.set_int_max_str_digits(0)
    if function is None:
        exec(code, names)  # noqa: S102
        return
    arguments = [json.loads(line) for line in sys.stdin if line.strip()]
    # What the solution prints must not mix with what it returns.
    with os.fdopen(os.dup(1), "w") as result:
        os.dup2(2, 1)
        exec(code, names)  # noqa: S102
        owner = names["Solution"]() if "Solution" in names else module
        json.dump(getattr(owner, function)(*arguments), result, default=lambda each: each.tolist())


if __name__ == "__main__":
    job, memory, user = map(int, sys.argv[1:])
    _limit(memory, user)
    with os.fdopen(job) as file:
        program, function = json.load(file)
    try:
        _run(program, function)
    except SystemExit:
        pass  # LiveCodeBench grades what a program printed, whatever status it exits with.
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
