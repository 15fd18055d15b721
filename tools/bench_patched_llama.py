"""Times the patched llama-server against the stock one: bench_patched_llama.py WORK MODEL [PART].

WORK is the folder that integrations/llama.cpp/try_patch.sh built in. PART is `sampling` or `slots`.
"""

import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llama_server import AS_PERSON, BEST_OF_K, CHAT_PRESET, Build, Server

REPLIES = int(os.environ.get("REPLIES", "8"))
THREADS = os.environ.get("THREADS", "2")
TOPICS = ["a sailor", "a baker", "a nurse", "a pilot", "a farmer", "a poet", "a judge", "a miner"]
STORY, RECORD = "Tell me a long story about {}.", "Invent {}, and describe them as JSON."
JSON = {"response_format": AS_PERSON}


@dataclass
class Case:
    prompt: str
    settings: dict[str, Any]
    # What the stock server runs in its place, if not the same.
    versus: str | None = None


CASES = {
    "the default": Case(STORY, {}),
    "the chat preset": Case(STORY, CHAT_PRESET),
    "Best-of-K": Case(STORY, {"composimplex": BEST_OF_K}, "the default"),
    "a JSON schema": Case(RECORD, JSON),
    "a JSON schema, Best-of-K": Case(RECORD, JSON | {"composimplex": BEST_OF_K}, "a JSON schema"),
}


@dataclass
class Tally:
    tokens: int = 0
    sampling_us: float = 0
    set_up_us: float = 0
    token_us: list[float] = field(default_factory=list)

    def add(self, server: Server, case: Case, number: int) -> None:
        server.take_totals()
        timings = reply(server, case, number)["timings"]
        totals = server.take_totals()
        if totals.rows != timings["predicted_n"]:
            sys.exit(f"the timer saw {totals.rows} rows of {timings['predicted_n']}")
        self.tokens += totals.rows
        self.sampling_us += (totals.sampling_ns + totals.set_up_ns) / 1e3
        self.set_up_us += totals.set_up_ns / 1e3
        self.token_us.append(timings["predicted_per_token_ms"] * 1e3)

    def each(self) -> float:
        return self.sampling_us / self.tokens

    def __str__(self) -> str:
        share = self.each() / statistics.median(self.token_us)
        return (
            f"{self.each():7.1f} {self.set_up_us / self.tokens:6.1f} {share:6.2%} {self.tokens:6}"
        )


def reply(server: Server, case: Case, number: int, **more: Any) -> Any:
    message = {"role": "user", "content": case.prompt.format(TOPICS[number % len(TOPICS)])}
    body = {"messages": [message], "max_tokens": 96, "seed": number, **case.settings, **more}
    return server.post("/v1/chat/completions", body)


def time_sampling(stock: Server, patched: Server) -> None:
    theirs = {name: Tally() for name, case in CASES.items() if not case.versus}
    ours = {name: Tally() for name in CASES}
    for name, case in CASES.items():
        for server in [stock, patched] if name in theirs else [patched]:
            reply(server, case, 0, max_tokens=2)
    for number in range(REPLIES):
        for name, case in CASES.items():
            if name in theirs:
                theirs[name].add(stock, case, number)
            ours[name].add(patched, case, number)

    print("Sampling's CPU time in us a token; the set-up in it; its share of a token; tokens")
    print(f"{'':26}{'stock':>28} |{'patched':>29} | times faster")
    for name, case in CASES.items():
        other = theirs[case.versus or name]
        print(f"{name:26}{other} | {ours[name]} | {other.each() / ours[name].each():.1f}")


def time_slots(stock: Server, patched: Server, slots: int) -> None:
    def run(server: Server) -> tuple[float, float]:
        def one(number: int) -> int:
            done = reply(server, CASES["the default"], number, ignore_eos=True)
            return int(done["usage"]["completion_tokens"])

        server.take_totals()
        start = time.monotonic()
        with ThreadPoolExecutor(slots) as pool:
            tokens = sum(pool.map(one, range(slots)))
        seconds, totals = time.monotonic() - start, server.take_totals()
        return tokens / seconds, (totals.sampling_ns + totals.set_up_ns) / 1e9 / seconds

    # The first round fills the prompt caches.
    rounds = [(run(stock), run(patched)) for _ in range(6)][1:]
    for name, runs in zip(("stock", "patched"), zip(*rounds)):
        rates, shares = zip(*runs)
        print(
            f"{slots} slots, {name}: {statistics.median(rates):.1f} tokens a second "
            f"({min(rates):.1f} to {max(rates):.1f}); sampling is {statistics.median(shares):.2%}"
        )


def main() -> None:
    work, model, *parts = sys.argv[1:]
    build = Build(Path(work), model)
    for slots in (1, 8) if parts != ["sampling"] else (1,):
        options = ["-t", THREADS, "-np", str(slots), "-c", str(256 * slots)]
        with (
            build.serve(*options, stock=True) as stock,
            build.serve(*options, "--composimplex-import") as patched,
        ):
            if slots == 1 and parts != ["slots"]:
                time_sampling(stock, patched)
            if parts != ["sampling"]:
                time_slots(stock, patched, slots)


if __name__ == "__main__":
    main()
