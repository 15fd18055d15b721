"""Times the library beside every rival, in one process. `make bench-rivals` runs it."""

import argparse
import ctypes
from pathlib import Path

import numpy as np
import torch
from array_rivals import Draw, with_numpy, with_torch

SOURCES = ("warm", "memory")


class Rival(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("draw", Draw))


def compiled(library: Path) -> object:
    return Draw(("rival_draw", ctypes.CDLL(str(library.resolve()))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the contest and the compiled rivals")
    parser.add_argument("--vocab", type=int, nargs="+", default=[49_152, 151_936, 262_144])
    parser.add_argument("--rounds", type=int, default=24)
    parser.add_argument("--rows", nargs="+", choices=SOURCES, default=SOURCES)
    arguments = parser.parse_args()
    if arguments.rounds < 8 or arguments.rounds % 8:
        parser.error("the rounds are a multiple of 8, which is the number of steps")
    if any(vocab < 49_152 or vocab % 128 for vocab in arguments.vocab):
        parser.error("a vocabulary is a multiple of 128 from 49152")

    contest = ctypes.CDLL(str((arguments.folder / "contest.so").resolve()))
    contest.csx_simd_level.restype = ctypes.c_char_p
    size = ctypes.c_size_t
    contest.run_contest.argtypes = (ctypes.POINTER(Rival), size, size, ctypes.c_bool, size)
    level = contest.csx_simd_level().decode()
    if level not in {"avx2", "avx512"}:
        parser.error(f"the tuned rival is written for avx2 and avx512, and the level is {level}")

    torch.set_num_threads(1)
    draws = {
        "llama.cpp": compiled(arguments.folder / "llama.so"),
        "tuned C++": compiled(arguments.folder / f"tuned-{level}.so"),
        "rten": compiled(arguments.folder / "rten.so"),
        "NumPy": with_numpy,
        "torch": with_torch,
    }
    rivals = (Rival * len(draws))(*(Rival(name.encode(), draw) for name, draw in draws.items()))
    print(f"NumPy {np.__version__}, torch {torch.__version__}\n", flush=True)
    with torch.inference_mode():
        for vocab in arguments.vocab:
            for source in arguments.rows:
                from_memory = source == "memory"
                contest.run_contest(rivals, len(rivals), vocab, from_memory, arguments.rounds)


if __name__ == "__main__":
    main()
