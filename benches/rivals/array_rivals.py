"""Rivals built on NumPy's partition and on torch.topk. rival.hpp gives the contract.

Neither sorts the vocabulary, and both leave the short list that remains to NumPy, whose small
operations cost less than torch's.
"""

import ctypes
import functools
import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Tokens = NDArray[np.intp]


class Recipe(ctypes.Structure):
    _fields_ = (
        ("top_k", ctypes.c_uint32),
        ("top_p", ctypes.c_float),
        ("min_p", ctypes.c_float),
        ("temperature", ctypes.c_float),
    )


Draw = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(Recipe), ctypes.c_void_p, ctypes.c_size_t)

NOT_OFFERED = -1

uniform = random.Random(1).random


@functools.cache
def view(address: int, vocab: int) -> Floats:
    return np.frombuffer((ctypes.c_float * vocab).from_address(address), np.float32)


def pick(totals: Floats) -> int:
    """Draws a place from running totals of weights."""
    return int(totals[:-1].searchsorted(totals[-1] * uniform()))


def draw(
    recipe: Recipe,
    row: Floats,
    best: Callable[[Floats, int], Tokens],
    weigh: Callable[[Floats, float], Floats],
) -> int:
    if recipe.top_k:
        tokens = best(row, recipe.top_k)
        gaps = row[tokens] - row[tokens[0]]
        if recipe.top_p < 1:
            totals = np.exp(gaps).cumsum()
            gaps = gaps[: totals.searchsorted(recipe.top_p * totals[-1]) + 1]
        if recipe.min_p:
            gaps = gaps[gaps >= math.log(recipe.min_p)]
        return int(tokens[pick(np.exp(gaps / recipe.temperature).cumsum())])
    if recipe.min_p:
        largest = row.max()
        tokens = np.flatnonzero(row >= largest + recipe.temperature * math.log(recipe.min_p))
        return int(tokens[pick(np.exp((row[tokens] - largest) / recipe.temperature).cumsum())])
    weights = weigh(row, recipe.temperature)
    if recipe.top_p == 1:
        # In two levels, since a running total of the whole row costs more than its weights.
        blocks = weights.reshape(128, -1)
        block = pick(blocks.sum(axis=1).cumsum())
        return block * int(blocks.shape[1]) + pick(blocks[block].cumsum())
    mass, count = recipe.top_p * weights.sum(), 128
    while (totals := weights[tokens := best(row, count)].cumsum())[-1] < mass:
        count *= 8
    return int(tokens[pick(totals[: totals.searchsorted(mass) + 1])])


def best_by_numpy(row: Floats, count: int) -> Tokens:
    # Partitioning the values is faster than partitioning their places.
    tokens = np.flatnonzero(row >= np.partition(row, -count)[-count])
    return tokens[np.argsort(-row[tokens])[:count]]


def weigh_by_numpy(row: Floats, temperature: float) -> Floats:
    weights: Floats = row - row.max()
    if temperature != 1:
        weights *= 1 / temperature
    np.exp(weights, out=weights)
    return weights


def best_by_torch(row: Floats, count: int) -> Tokens:
    return torch.topk(torch.from_numpy(row), count).indices.numpy()


def weigh_by_torch(row: Floats, temperature: float) -> Floats:
    logits = torch.from_numpy(row)
    return torch.softmax(logits if temperature == 1 else logits / temperature, 0).numpy()


def numpy_token(recipe: Any, address: int, vocab: int) -> int:
    row = view(address, vocab)
    if recipe[0].temperature == 0:
        return int(row.argmax())
    return draw(recipe[0], row, best_by_numpy, weigh_by_numpy)


def torch_token(recipe: Any, address: int, vocab: int) -> int:
    row = view(address, vocab)
    if recipe[0].temperature == 0:
        return int(torch.from_numpy(row).argmax())
    if recipe[0].min_p and not recipe[0].top_k:
        return NOT_OFFERED
    return draw(recipe[0], row, best_by_torch, weigh_by_torch)


with_numpy, with_torch = Draw(numpy_token), Draw(torch_token)
