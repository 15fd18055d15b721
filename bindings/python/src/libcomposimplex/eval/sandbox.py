"""Runs generated Python under bubblewrap: no network, none of the user's files, and limits."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from . import sandbox_entry
from .errors import EvalError

_SYSTEM_PATHS = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
_SCRATCH_BYTES = 64 << 20
# Far above the ids of real accounts.
_FIRST_SPARE_USER = 1 << 30
_FAILURES = {
    sandbox_entry.COMPILE_ERROR: "compile error",
    sandbox_entry.OUT_OF_MEMORY: "out of memory",
}


@dataclass(frozen=True)
class Outcome:
    output: str
    failure: str | None = None


class Sandbox:
    """Runs programs in isolation. The constructor raises if it cannot: there is no weaker mode."""

    def __init__(self, timeout: float, memory_mb: int) -> None:
        self._timeout = timeout
        self._memory_mb = memory_mb
        bwrap = shutil.which("bwrap")
        if bwrap is None:
            raise EvalError("running generated code needs Linux and bubblewrap (`bwrap`) on PATH")
        self._command = [bwrap, *_isolation(), os.path.abspath(sys.executable), "-I", "-Xutf8"]
        self._command += ["-c", Path(sandbox_entry.__file__).read_text(encoding="utf-8")]
        failure = self.run("", "").failure
        if failure:
            raise EvalError(
                f"an empty program fails in the sandbox ({failure}); "
                "raise evaluation.timeout or evaluation.memory_mb"
            )

    def run(self, program: str, given: str, function: str | None = None) -> Outcome:
        """Runs a program on its standard input, or calls `function` with a JSON argument a line.

        The output is what it printed, or the JSON of what the function returned.
        """
        # The streams are files rather than pipes, so that the limit on file size stops a program
        # that prints for ever.
        with (
            tempfile.TemporaryFile() as job,
            tempfile.TemporaryFile() as stdin,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            for file, text in ((job, json.dumps([program, function])), (stdin, given)):
                file.write(text.encode(errors="replace"))
                file.seek(0)
            # Processes are counted by user, so under root each worker takes an id of its own.
            user = _FIRST_SPARE_USER + threading.get_native_id()
            try:
                status = subprocess.run(
                    [*self._command, *map(str, (job.fileno(), self._memory_mb << 20, user))],
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    pass_fds=[job.fileno()],
                    env={"PATH": "/usr/bin:/bin", "HOME": "/tmp", "OMP_NUM_THREADS": "1"},
                    timeout=self._timeout,
                    check=False,
                    # Ctrl-C must not reach it, or a right program would be recorded as a crash.
                    start_new_session=True,
                ).returncode
            except subprocess.TimeoutExpired:
                return Outcome("", "time-out")
            stdout.seek(0)
            printed = stdout.read()
            # The entry script reads the job last, so a fault before that is not the program's.
            if os.lseek(job.fileno(), 0, os.SEEK_CUR) == 0:
                stderr.seek(0)
                reason = stderr.read(2000).decode(errors="replace").strip()
                raise EvalError(f"the sandbox cannot start: {reason}")
        if status != 0:
            return Outcome("", _FAILURES.get(status, "crash"))
        return Outcome(printed.decode(errors="replace"))


def _is_root() -> bool:
    return os.geteuid() == 0


def _isolation() -> list[str]:
    options = ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts"]
    options += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if _is_root():  # Root is exempt from the limit on processes, so the entry script gives it up.
        options += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    else:
        options += ["--unshare-user"]
    options += ["--proc", "/proc", "--dev", "/dev", "--remount-ro", "/dev"]
    options += ["--perms", "1777", "--size", str(_SCRATCH_BYTES), "--tmpfs", "/tmp"]
    for path in dict.fromkeys((*_SYSTEM_PATHS, sys.base_prefix, sys.prefix)):
        options += ["--perms", "0755", "--dir", os.path.dirname(path), "--ro-bind-try", path, path]
    return [*options, "--remount-ro", "/", "--chdir", "/tmp"]
