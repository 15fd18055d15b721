"""Runs plans on Dawn, through host.mjs."""

import base64
import json
import random
import subprocess
from pathlib import Path
from typing import Any

from libcomposimplex import gpu


class Dawn:
    """The host ends with this process, when its input closes."""

    def __init__(self) -> None:
        command = ["node", str(Path(__file__).with_name("host.mjs"))]
        self._host = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._noise = random.Random(0)
        self.adapter: str = self._ask(gpu.shader("wgsl"))

    def run(self, plan: gpu.Plan, **inputs: bytes) -> tuple[bytes, bytes]:
        """Takes buffers' contents by role, and returns the logits and results after all the rows.

        The other buffers start as noise, since a plan must not depend on what they hold.
        """
        buffers = []
        for buffer in plan.buffers:
            contents = (
                buffer.contents or inputs.get(buffer.role) or self._noise.randbytes(buffer.size)
            )
            # WebGPU writes whole words.
            contents += bytes(-len(contents) % 4)
            buffers.append(
                {
                    "binding": buffer.binding,
                    "isReadOnly": buffer.is_read_only,
                    "size": buffer.size,
                    "contents": base64.b64encode(contents).decode(),
                }
            )
        bindings = {buffer.role: buffer.binding for buffer in plan.buffers}
        job = {
            "buffers": buffers,
            "dispatches": [
                {"entryPoint": dispatch.entry_point, "groups": dispatch.groups}
                for dispatch in plan.dispatches
            ],
            "rows": plan.rows,
            "downloads": [bindings["logits"], bindings["results"]],
        }
        logits, results = self._ask(job)
        return base64.b64decode(logits), base64.b64decode(results)

    def _ask(self, request: object) -> Any:
        assert self._host.stdin and self._host.stdout
        print(json.dumps(request), file=self._host.stdin, flush=True)
        answer = self._host.stdout.readline()
        if not answer:
            raise SystemExit(f"The Dawn host ended with status {self._host.wait()}.")
        return json.loads(answer)
