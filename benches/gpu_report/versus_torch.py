"""Times the steps that `resident` timed in plain torch, on the same rows and the same GPU."""

from __future__ import annotations

import argparse
import csv
import ctypes
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

try:
    import torch
except ImportError:
    print(f"{sys.executable} has no torch, so torch was not timed.")
    sys.exit(0)

VOCAB, DRAWS, TOP_M, STEP_SIZE = 151936, 16, 8, 0.1
TARGET_SPEEDUP = 3


class Choices(NamedTuple):
    """Each row's weights, or None for a single choice, and their tokens, or None for all in order."""

    weights: torch.Tensor | None
    tokens: torch.Tensor | None = None


Solver = Callable[[torch.Tensor], Choices]


def best_of_k(logits: torch.Tensor) -> Choices:
    """Ten steps of KL + coverage, a half each, on the best 200 tokens at temperature 0.5."""
    best, tokens = logits.topk(200)
    ln_q = ln_p = best.log_softmax(1)
    pull = STEP_SIZE * (1 / 0.5 + 0.5) * ln_p
    coverage_gain = 0.5 * STEP_SIZE * DRAWS / TOP_M**0.5
    for _ in range(10):
        moved = pull.add(ln_q, alpha=1 - 0.5 * STEP_SIZE)
        moved[:, :TOP_M].add_((1 - ln_q[:, :TOP_M].exp()) ** (DRAWS - 1), alpha=coverage_gain)
        ln_q = moved.log_softmax(1)
    return Choices(ln_q.exp(), tokens)


def top_p(logits: torch.Tensor) -> Choices:
    p, tokens = logits.softmax(1).sort(descending=True)
    return Choices(p.masked_fill(p.cumsum(1) - p >= 0.95, 0), tokens)


def js_and_coverage(logits: torch.Tensor) -> Choices:
    """Fifty steps, with a half each. Coverage is computed only on the tokens that it rewards."""
    ln_q = ln_p = logits.log_softmax(1)
    best = logits.topk(TOP_M).indices
    coverage_gain = 0.5 * STEP_SIZE * DRAWS / (TOP_M * (1 - (1 - 1 / TOP_M) ** DRAWS))
    score_step = STEP_SIZE * ln_p
    for _ in range(50):
        moved = (ln_q + score_step).add_(
            torch.nn.functional.softplus(ln_p - ln_q), alpha=0.25 * STEP_SIZE
        )
        moved.scatter_add_(1, best, coverage_gain * (1 - ln_q.gather(1, best).exp()) ** (DRAWS - 1))
        ln_q = moved.log_softmax(1)
    return Choices(ln_q.exp())


SOLVERS: dict[str, Solver] = {
    "`best_of_k`": best_of_k,
    "greedy": lambda logits: Choices(None, logits.argmax(1, keepdim=True)),
    "plain sampling": lambda logits: Choices(logits.softmax(1)),
    "top-p 0.95": top_p,
    "JS + coverage, 50 steps, full support": js_and_coverage,
}


def draw(choices: Choices) -> torch.Tensor:
    """Brings a token for each row to the host, which also waits for the device."""
    weights, tokens = choices
    if weights is None:
        assert tokens is not None
        return tokens.cpu()
    places = torch.multinomial(weights, 1)
    return (places if tokens is None else tokens.gather(1, places)).cpu()


def torch_q(solver: Solver, logits: torch.Tensor) -> torch.Tensor:
    """In f64, since the rounding of torch's own f32 sums can move top-p's boundary past the tolerance."""
    weights, tokens = solver(logits.double())
    if tokens is not None:
        listed = torch.ones(tokens.shape).double() if weights is None else weights
        weights = torch.zeros(logits.shape).double().scatter(1, tokens, listed)
    assert weights is not None
    return weights / weights.sum(1, keepdim=True)


def library_q(config: str, logits: torch.Tensor) -> torch.Tensor:
    library = ctypes.CDLL(str(Path(__file__).resolve().with_name("libcomposimplex.so")))
    error, decoder, rows = ctypes.create_string_buffer(512), ctypes.c_void_p(), logits.clone()
    shape = map(ctypes.c_size_t, rows.shape)
    if library.csx_decoder_new(config.encode(), ctypes.byref(decoder), error) or library.csx_solve(
        decoder, ctypes.c_void_p(rows.data_ptr()), *shape, None, error
    ):
        sys.exit(error.value.decode())
    library.csx_decoder_free(decoder)
    return rows.double().exp()


def device_named_in(adapter: str) -> str | None:
    for kind in ("cuda", "xpu"):
        backend = getattr(torch, kind, None)
        if backend is None or not backend.is_available():
            continue
        for index in range(backend.device_count()):
            if backend.get_device_name(index).casefold() in adapter.casefold():
                return f"{kind}:{index}"
    return None


def median_microseconds(solver: Solver, logits: torch.Tensor, rows: int) -> float:
    """Over half a second of steps. A short batch moves along the rows."""
    times: list[float] = []
    draw(solver(logits[:rows]))
    while sum(times) < 0.5:
        batch = logits[len(times) % (len(logits) - rows + 1) :][:rows]
        start = time.perf_counter()
        draw(solver(batch))
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where `resident` left its rows and figures")
    parser.add_argument(
        "--torch-device", help="such as cuda:1 or cpu, in place of the one with the adapter's name"
    )
    arguments = parser.parse_args()
    lines = (arguments.folder / "figures.tsv").read_text().splitlines()
    figures = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    adapter = figures[0]["adapter"]
    device = arguments.torch_device or device_named_in(adapter)
    if device is None:
        print(f"torch {torch.__version__} does not see {adapter}, so it was not timed.")
        print("--torch-device names a device for it.")
        return
    has_target = figures[0]["is_hardware"] == "1" and torch.device(device).type != "cpu"

    data = bytearray((arguments.folder / "rows.f32").read_bytes())
    logits = torch.frombuffer(data, dtype=torch.float32).view(-1, VOCAB)
    resident = logits.to(device)
    print(f"The same whole steps, in microseconds. torch {torch.__version__} is on {device}.\n")
    print(
        f"| {'Decoder':37} | Rows |       Plan |      torch | Download and CPU "
        f"| Plan times faster than torch |{' Target on a discrete GPU |' * has_target}\n"
        f"|{'-' * 39}|-----:|-----------:|-----------:|-----------------:"
        f"|-----------------------------:|{'---|' * has_target}"
    )
    for (name, config), timed in itertools.groupby(figures, lambda f: (f["name"], f["config"])):
        solver = SOLVERS[name]
        difference = torch_q(solver, logits[:8]) - library_q(config, logits[:8])
        if not (distance := difference.abs().sum(1).max().item()) <= 1e-4:
            sys.exit(f"FAILED: for {name}, torch is L1 {distance:.1e} from the library.")
        for figure in timed:
            rows, plan, download = (float(figure[key]) for key in ("rows", "plan", "download"))
            theirs = median_microseconds(solver, resident, int(rows))
            line = f"| {name:37} | {rows:4.0f} | {plan:10.0f} | {theirs:10.0f} | {download:16.0f} "
            line += f"| {theirs / plan:28.3g} |"
            if has_target and solver is best_of_k:
                verdict = "met" if theirs >= TARGET_SPEEDUP * plan else "missed"
                line += f" {TARGET_SPEEDUP}: {verdict} |"
            print(line, flush=True)
    print("\nRun in f64, each of torch's steps gives the library's q, within L1 1e-4.")


if __name__ == "__main__":
    main()
