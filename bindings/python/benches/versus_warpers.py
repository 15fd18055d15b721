"""Our processor with Best-of-K, against Transformers' plain temperature and top-k warpers."""

import os
import sys
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import torch
from transformers import LogitsProcessorList, TemperatureLogitsWarper, TopKLogitsWarper

from libcomposimplex import simd_level
from libcomposimplex.transformers import DecoderProcessor

ROWS, RECORDED_VOCAB, VOCAB, ROUNDS = 16, 49_152, 151_936, 101


def widened(path: str) -> torch.Tensor:
    """Recorded rows, widened as in benches/harness.hpp."""
    random = np.random.default_rng(1)
    rows = np.resize(np.fromfile(path, "<f4"), (ROWS, RECORDED_VOCAB))
    lowest = np.sort(rows)[:, : RECORDED_VOCAB * 9 // 10]
    tails = random.choice(lowest, VOCAB - RECORDED_VOCAB, axis=1)
    is_real = random.permutation(VOCAB) < RECORDED_VOCAB
    wide = np.empty((ROWS, VOCAB), np.float32)
    wide[:, is_real], wide[:, ~is_real] = rows, random.normal(tails, 0.05)
    return torch.from_numpy(wide)


def main() -> None:
    scores, prompts = widened(sys.argv[1]), torch.zeros((ROWS, 1), dtype=torch.long)
    print(f"{ROWS} rows of {VOCAB} logits, {simd_level()}\n")
    print("| Threads | Ours (ms) | Transformers | Times faster | Target |\n|---|---|---|---|---|")
    for threads in sorted({1, os.cpu_count() or 1}):
        torch.set_num_threads(threads)
        sides: list[Callable[..., torch.Tensor]] = [
            LogitsProcessorList([DecoderProcessor({"preset": "best_of_k", "threads": threads})]),
            LogitsProcessorList([TemperatureLogitsWarper(0.5), TopKLogitsWarper(200)]),
        ]
        times: list[list[float]] = [[], []]
        for _ in range(ROUNDS):
            for side, taken in zip(sides, times, strict=True):
                started = time.perf_counter()
                side(prompts, scores)
                taken.append(1e3 * (time.perf_counter() - started))
        ours, theirs = map(median, times)
        print(f"| {threads} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} | 5 |")


if __name__ == "__main__":
    main()
