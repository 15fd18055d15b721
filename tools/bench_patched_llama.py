"""Times the patched llama-server against the stock one: bench_patched_llama.py WORK MODEL SLOTS ROUNDS.

WORK is the folder that integrations/llama.cpp/try_patch.sh built in. In each round, every case sends
each server a request for each slot, all at once. The machine must be otherwise idle.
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


def reply(server: Server, case: Case, number: int, max_tokens: int = 96) -> Any:
    message = {"role": "user", "content": case.prompt.format(TOPICS[number % len(TOPICS)])}
    body = {"messages": [message], "max_tokens": max_tokens, "seed": number, **case.settings}
    return server.post("/v1/chat/completions", body)


@dataclass
class Tally:
    tokens: int = 0
    seconds: float = 0
    sampling_us: float = 0
    set_up_us: float = 0
    rates: list[float] = field(default_factory=list)

    def add_round(self, server: Server, case: Case, numbers: range) -> None:
        server.take_totals()
        start = time.monotonic()
        with ThreadPoolExecutor(len(numbers)) as pool:
            replies = list(pool.map(lambda number: reply(server, case, number), numbers))
        seconds, totals = time.monotonic() - start, server.take_totals()
        tokens = sum(done["usage"]["completion_tokens"] for done in replies)
        if totals.rows != tokens:
            sys.exit(f"the timer saw {totals.rows} rows of {tokens}")
        self.tokens += tokens
        self.seconds += seconds
        self.sampling_us += (totals.sampling_ns + totals.set_up_ns) / 1e3
        self.set_up_us += totals.set_up_ns / 1e3
        self.rates.append(tokens / seconds)

    def each(self) -> float:
        return self.sampling_us / self.tokens

    def __str__(self) -> str:
        return (
            f"{self.each():7.1f} us a token, {self.set_up_us / self.tokens:4.1f} of them set-up; "
            f"{self.sampling_us / 1e6 / self.seconds:6.2%} of the time of {self.tokens} tokens; "
            f"{statistics.median(self.rates):.1f} tokens a second "
            f"({min(self.rates):.1f} to {max(self.rates):.1f})"
        )


def compare(stock: Server, patched: Server, slots: int, rounds: int) -> None:
    theirs = {name: Tally() for name, case in CASES.items() if not case.versus}
    ours = {name: Tally() for name in CASES}
    turns = [
        (server, CASES[name], tallies[name])
        for name in CASES
        for server, tallies in [(stock, theirs), (patched, ours)]
        if name in tallies
    ]
    # What a server does once in its life is left out.
    for server, case, _ in turns:
        reply(server, case, 0, max_tokens=2)
    for first in range(0, rounds * slots, slots):
        for server, case, tally in turns:
            tally.add_round(server, case, range(first, first + slots))

    for name, case in CASES.items():
        other = theirs[case.versus or name]
        print(f"{name}: sampling is {other.each() / ours[name].each():.1f} times faster")
        print(f"  stock   {other}\n  patched {ours[name]}")


def main() -> None:
    work, model, slots, rounds = sys.argv[1:]
    build = Build(Path(work), model)
    options = ["-t", THREADS, "-np", slots, "-c", str(256 * int(slots))]
    with (
        build.serve(*options, stock=True) as stock,
        build.serve(*options, "--composimplex-import") as patched,
    ):
        compare(stock, patched, int(slots), int(rounds))


if __name__ == "__main__":
    main()
