"""Checks --composimplex in a patched llama.cpp: check_patched_llama.py BIN_FOLDER MODEL."""

import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PROMPT = "Once upon a time"
LOOPBACK = "127.0.0.1"
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def expect(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def complete(url: str, **options: Any) -> Any:
    body = {"prompt": PROMPT, "n_predict": 8, "cache_prompt": False, **options}
    request = urllib.request.Request(f"{url}/completion", json.dumps(body).encode())
    try:
        return json.load(WITHOUT_PROXY.open(request, timeout=120))
    except urllib.error.HTTPError as failure:
        return json.load(failure)


@contextmanager
def server(command: list[str]) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    url = f"http://{LOOPBACK}:{port}"
    address = ["--host", LOOPBACK, "--port", str(port), "--log-disable"]
    with subprocess.Popen(command + address) as process:
        try:
            deadline = time.monotonic() + 120
            while True:
                try:
                    WITHOUT_PROXY.open(f"{url}/health", timeout=5)
                    break
                except OSError:
                    if process.poll() is not None or time.monotonic() > deadline:
                        sys.exit("the server did not start")
                    time.sleep(0.2)
            yield url
        finally:
            process.terminate()


def check_server(command: list[str]) -> str:
    """Returns llama.cpp's own greedy text."""
    with server(command) as url:
        greedy: str = complete(url, temperature=0)["content"]

    with tempfile.NamedTemporaryFile("w") as config:
        print("temperature: 0", file=config, flush=True)
        with server([*command, "--composimplex", config.name]) as url:
            text = complete(url, temperature=5, seed=1)["content"]
            expect(text == greedy, f"a config file replaces the samplers: {text!r}")

    with server([*command, "--composimplex", "best_of_k"]) as url:
        first, again, other = (complete(url, seed=seed)["content"] for seed in (1, 1, 2))
        expect(first == again != other, f"a seed repeats, and another differs: {first!r} {other!r}")
        answer = complete(url, seed=1, grammar='root ::= "yes" | "no"')["content"]
        expect(answer in ("yes", "no"), f"a grammar holds: {answer!r}")

    without_token_0 = "{temperature: 0, logit_bias: {0: -.inf}}"
    with server([*command, "--composimplex", without_token_0]) as url:
        reply = complete(url, grammar="root ::= <[0]>")
        expect("every token is masked" in str(reply.get("error")), "a failed row is an error reply")
        expect(complete(url)["content"] == greedy, "the server goes on after it")
    return greedy


def check_tool(command: list[str], config: str, expected: str) -> None:
    def run(text: str) -> subprocess.CompletedProcess[str]:
        options = ["-p", PROMPT, "-n", "8", "--temp", "5", "--composimplex", text]
        return subprocess.run(
            command + options, input="", capture_output=True, text=True, timeout=120, check=False
        )

    name = Path(command[0]).name
    good, bad = run(config), run("temprature: 1")
    expect(good.returncode == 0 and expected in good.stdout, f"{name} follows the config")
    expect(bad.returncode != 0 and "did you mean" in bad.stderr, f"{name} refuses a bad config")


def main() -> None:
    folder, model = sys.argv[1:]

    def tool(name: str, *options: str) -> list[str]:
        return [f"{folder}/{name}", "-m", model, "-c", "256", "--no-warmup", *options]

    greedy = check_server(tool("llama-server"))
    check_tool(tool("llama-completion", "-no-cnv"), "greedy", greedy)
    # Token 49 is "A".
    check_tool(tool("llama-cli", "--single-turn"), "logit_bias: {49: 99}", "A" * 8)


if __name__ == "__main__":
    main()
