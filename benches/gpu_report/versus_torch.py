"""Times the library's GPU backend against the same mirror ascent in plain torch, on the same GPU."""

from __future__ import annotations

import argparse
import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

try:
    import torch
except ImportError:
    print(f"{sys.executable} has no torch, so torch was not timed.")
    sys.exit(0)

HERE = Path(__file__).resolve().parent
RECORDED_VOCAB, VOCAB = 49152, 151936
STEPS, STEP_SIZE, DRAWS, TOP_M = 50, 0.1, 16, 8
CONFIG = {
    "regularizers": ["js", {"type": "coverage", "K": DRAWS, "top_m": TOP_M}],
    "optimizer": {"steps": STEPS, "lr": STEP_SIZE, "tol": 0},
    "backend": "gpu",
}


class Library:
    """The few calls that this needs, on rows in host memory."""

    def __init__(self) -> None:
        self.c = ctypes.CDLL(str(HERE / "libcomposimplex.so"))
        self.error = ctypes.create_string_buffer(512)
        name, self.decoder = ctypes.c_char_p(), ctypes.c_void_p()
        self.call("csx_gpu_adapter", ctypes.byref(name))
        self.adapter = (name.value or b"").decode()
        self.call("csx_decoder_new", json.dumps(CONFIG).encode(), ctypes.byref(self.decoder))

    def call(self, function: str, *arguments: object) -> None:
        if getattr(self.c, function)(*arguments, self.error):
            sys.exit(f"{function}: {self.error.value.decode()}")

    def ln_q(self, logits: torch.Tensor) -> torch.Tensor:
        rows = logits.clone()
        self.call("csx_solve", self.decoder, address(rows), *map(ctypes.c_size_t, rows.shape), None)
        return rows

    def sample(self, logits: torch.Tensor) -> torch.Tensor:
        seeds, tokens = torch.arange(len(logits)), torch.empty(len(logits), dtype=torch.int32)
        rows = (address(logits), *map(ctypes.c_size_t, logits.shape))
        self.call(
            "csx_sample",
            self.decoder,
            *rows,
            address(seeds),
            ctypes.c_uint64(0),
            address(tokens),
            None,
        )
        return tokens


def address(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def widened_rows(count: int) -> torch.Tensor:
    """Widens each recorded row with values from its lowest 90%, plus a little noise."""
    data = bytearray((HERE / "data/smollm2.f32").read_bytes())
    recorded = torch.frombuffer(data, dtype=torch.float32).view(-1, RECORDED_VOCAB)
    torch.manual_seed(1)
    picks = torch.randint(RECORDED_VOCAB * 9 // 10, (len(recorded), VOCAB - RECORDED_VOCAB))
    filler = recorded.sort().values.gather(1, picks) + 0.05 * torch.randn(picks.shape)
    return torch.cat([recorded, filler], 1)[torch.arange(count) % len(recorded)]


def ln_q_in_torch(logits: torch.Tensor) -> torch.Tensor:
    """JS and coverage weigh a half each. Coverage is computed only on the tokens that it rewards."""
    ln_q = ln_p = logits.log_softmax(1)
    best = logits.topk(TOP_M).indices
    coverage_gain = 0.5 * STEP_SIZE * DRAWS / (TOP_M * (1 - (1 - 1 / TOP_M) ** DRAWS))
    score_step = STEP_SIZE * ln_p
    for _ in range(STEPS):
        moved = (ln_q + score_step).add_(
            torch.nn.functional.softplus(ln_p - ln_q), alpha=0.25 * STEP_SIZE
        )
        moved.scatter_add_(1, best, coverage_gain * (1 - ln_q.gather(1, best).exp()) ** (DRAWS - 1))
        ln_q = moved.log_softmax(1)
    return ln_q


def sample_in_torch(logits: torch.Tensor) -> torch.Tensor:
    return torch.multinomial(ln_q_in_torch(logits).exp(), 1).cpu()


def device_named_in(adapter: str) -> str | None:
    for kind in ("cuda", "xpu"):
        backend = getattr(torch, kind, None)
        for index in range(backend.device_count() if backend and backend.is_available() else 0):
            if backend.get_device_name(index).casefold() in adapter.casefold():
                return f"{kind}:{index}"
    return None


def median_milliseconds(calls: list[Callable[[], object]]) -> list[float]:
    """The calls take turns, for 5 seconds or at least three rounds."""
    rounds: list[list[float]] = []
    while len(rounds) < 3 or (sum(map(sum, rounds)) < 5000 and len(rounds) < 31):
        rounds.append([])
        for call in calls:
            start = time.perf_counter()
            call()
            rounds[-1].append(1000 * (time.perf_counter() - start))
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--torch-device", help="such as cuda:1 or cpu, in place of the one with the adapter's name"
    )
    parser.add_argument("--rows", type=int, default=64)
    arguments = parser.parse_args()
    library = Library()
    device = arguments.torch_device or device_named_in(library.adapter)
    if device is None:
        print(f"torch {torch.__version__} does not see {library.adapter}, so it was not timed.")
        print("--torch-device names a device for it.")
        return

    logits = widened_rows(arguments.rows)
    resident = logits.to(device)
    ours, theirs = library.ln_q(logits).double(), ln_q_in_torch(resident).cpu().double()
    distance = (ours.softmax(1) - theirs.softmax(1)).abs().sum(1).max().item()
    print(
        f"A token from each of {len(logits)} rows of {VOCAB} logits, after {STEPS} steps of JS + coverage."
    )
    print(
        f"torch {torch.__version__} on {device} is within L1 {distance:.1e} of the library on {library.adapter}."
    )
    if not distance <= 1e-4:
        sys.exit("FAILED: they do not solve the same problem.")

    calls: dict[str, Callable[[], object]] = {
        "the library, from host memory": lambda: library.sample(logits),
        "torch, from host memory": lambda: sample_in_torch(logits.to(device)),
        "torch, logits already there": lambda: sample_in_torch(resident),
    }
    times = median_milliseconds(list(calls.values()))
    print(
        f"\n| {'Solver':29} | Time (ms) | The library is times faster |\n|{'-' * 31}|{'-' * 11}|{'-' * 29}|"
    )
    for name, milliseconds in zip(calls, times, strict=True):
        print(f"| {name:29} | {milliseconds:9.3f} | {milliseconds / times[0]:27.2f} |")
    print(
        "\nThe target on a discrete GPU is to be ahead of torch on 64 rows, both from host memory."
    )


if __name__ == "__main__":
    main()
