"""Runs the servers that integrations/llama.cpp/try_patch.sh builds, on loopback."""

import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

LOOPBACK = "127.0.0.1"
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PATIENCE_SECONDS = 300

CHAT_PRESET = {
    "temperature": 1.0,
    "top_k": 0,
    "top_p": 1.0,
    "min_p": 0.05,
    "repeat_penalty": 1.1,
    "repeat_last_n": 2048,
    "dry_multiplier": 0.8,
    "dry_penalty_last_n": 2048,
    "xtc_probability": 0.5,
    "dynatemp_range": 0.5,
}
# The preset whole. Its name alone would keep the request's temperature and filters.
BEST_OF_K = {"preset": "best_of_k", "temperature": 0.5, "support": {"type": "top_k", "value": 200}}
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer"},
        "city": {"type": "string"},
        "hobbies": {"type": "array", "items": {"type": "string"}, "maxItems": 3},
        "married": {"type": "boolean"},
    },
    "required": ["name", "age", "city", "hobbies", "married"],
    "additionalProperties": False,
}
AS_PERSON = {"type": "json_schema", "json_schema": {"name": "person", "schema": PERSON}}


class Totals(NamedTuple):
    """What integrations/llama.cpp/sampling_timer.cpp adds up."""

    set_up_ns: int
    sampling_ns: int
    rows: int
    rows_cut_by_backend: int


@dataclass
class Server:
    url: str
    timer_file: Path
    log_file: Path

    def post(self, path: str, body: dict[str, Any]) -> Any:
        """The reply, or the error's."""
        request = urllib.request.Request(self.url + path, json.dumps(body).encode())
        try:
            return json.load(WITHOUT_PROXY.open(request, timeout=PATIENCE_SECONDS))
        except urllib.error.HTTPError as failure:
            return json.load(failure)

    def get(self, path: str) -> Any:
        return json.load(WITHOUT_PROXY.open(self.url + path, timeout=PATIENCE_SECONDS))

    def stream(self, path: str, body: dict[str, Any]) -> list[Any]:
        """The data of the reply's events."""
        text = json.dumps(body | {"stream": True})
        with WITHOUT_PROXY.open(self.url + path, text.encode(), PATIENCE_SECONDS) as lines:
            events = [line.removeprefix(b"data: ") for line in lines if line.startswith(b"data: {")]
        return list(map(json.loads, events))

    def take_totals(self) -> Totals:
        """Those since the last call. The server must be idle."""
        with self.timer_file.open("r+b") as file:
            found = file.read()
            file.seek(0)
            file.write(bytes(len(found)))
        return Totals(*struct.unpack("4Q", found))


@dataclass
class Build:
    """The script's WORK folder, and a model."""

    work: Path
    model: str

    def command(self, tool: str, *options: str, stock: bool = False) -> list[str]:
        folder = self.work / ("stock" if stock else "b/bin")
        return [str(folder / tool), "-m", self.model, "--no-warmup", *options]

    @contextmanager
    def serve(
        self, *options: str, stock: bool = False, variables: dict[str, str] | None = None
    ) -> Iterator[Server]:
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port = probe.getsockname()[1]
        address = ["--host", LOOPBACK, "--port", str(port)]
        command = self.command("llama-server", *address, *options, stock=stock)
        with tempfile.NamedTemporaryFile() as totals, tempfile.NamedTemporaryFile() as log:
            totals.truncate(struct.calcsize("4Q"))
            timer = {
                "LD_PRELOAD": str(self.work.resolve() / "sampling_timer.so"),
                "SAMPLING_TIMER_FILE": totals.name,
            }
            environment = os.environ | timer | (variables or {})
            with subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process:
                try:
                    server = Server(f"http://{LOOPBACK}:{port}", Path(totals.name), Path(log.name))
                    _wait_for(server, process)
                    yield server
                finally:
                    process.terminate()


def _wait_for(server: Server, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            WITHOUT_PROXY.open(f"{server.url}/health", timeout=5)
            return
        except OSError:
            time.sleep(0.1)
    sys.exit(f"the server did not start:\n{server.log_file.read_text()}")
