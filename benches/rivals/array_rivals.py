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
from array_solvers import Floats, Tokens, ascend_js_and_coverage, solve_best_of_k


class Recipe(ctypes.Structure):
    _fields_ = (
        ("top_k", ctypes.c_uint32),
        ("top_p", ctypes.c_float),
        ("min_p", ctypes.c_float),
        ("temperature", ctypes.c_float),
        ("wanted", ctypes.c_uint32),
        ("problem", ctypes.c_uint32),
    )


class Report(ctypes.Structure):
    _fields_ = (
        ("log_prob", ctypes.c_float),
        ("best", ctypes.c_int32 * 5),
        ("best_log_probs", ctypes.c_float * 5),
    )


Draw = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.POINTER(Recipe), ctypes.c_void_p, ctypes.c_size_t, ctypes.POINTER(Report)
)

NOT_OFFERED = -1
TOKEN, LOG_PROB, RAW_TOP_FIVE, LN_Q = range(4)
PLAIN, EXACT_BEST_OF_K, JS_AND_COVERAGE = range(3)

uniform = random.Random(1).random


@functools.cache
def view(address: int, vocab: int) -> Floats:
    return np.frombuffer((ctypes.c_float * vocab).from_address(address), np.float32)


def pick(totals: Floats) -> int:
    """Draws a place from running totals of weights."""
    return int(totals[:-1].searchsorted(totals[-1] * uniform()))


def pick_from_a_row(weights: Floats) -> int:
    """Draws in two levels, since a running total of the whole row costs more than its weights."""
    blocks = weights.reshape(128, -1)
    block = pick(blocks.sum(axis=1).cumsum())
    return block * int(blocks.shape[1]) + pick(blocks[block].cumsum())


def report_raw(row: Floats, token: int, best: Tokens, weights: Floats, report: Report) -> None:
    log_total = row[best[0]] + math.log(weights.sum())
    report.log_prob = row[token] - log_total
    report.best[:], report.best_log_probs[:] = best.tolist(), (row[best] - log_total).tolist()


def draw(
    recipe: Recipe,
    report: Any,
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
        token = int(tokens[pick(np.exp(gaps / recipe.temperature).cumsum())])
        if recipe.wanted == RAW_TOP_FIVE:
            report_raw(row, token, tokens[:5], np.exp(row - row[tokens[0]]), report[0])
        return token
    if recipe.min_p:
        largest = row.max()
        tokens = np.flatnonzero(row >= largest + recipe.temperature * math.log(recipe.min_p))
        return int(tokens[pick(np.exp((row[tokens] - largest) / recipe.temperature).cumsum())])
    weights = weigh(row, recipe.temperature)
    if recipe.top_p == 1:
        token = pick_from_a_row(weights)
        if recipe.wanted == LOG_PROB:
            report[0].log_prob = math.log(weights[token] / weights.sum())
        return token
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


def numpy_token(recipe: Any, address: int, vocab: int, report: Any) -> int:
    row, recipe = view(address, vocab), recipe[0]
    if recipe.temperature == 0:
        return int(row.argmax())
    if recipe.problem == EXACT_BEST_OF_K:
        weights = solve_best_of_k(row, best_by_numpy(row, 8), writes=recipe.wanted == LN_Q)
        return 0 if recipe.wanted == LN_Q else pick_from_a_row(weights)
    if recipe.problem == JS_AND_COVERAGE:
        return pick_from_a_row(ascend_js_and_coverage(np, row, best_by_numpy(row, 8)))
    if recipe.wanted == LN_Q:
        row -= row.max()
        row -= math.log(np.exp(row).sum())
        return 0
    return draw(recipe, report, row, best_by_numpy, weigh_by_numpy)


def torch_token(recipe: Any, address: int, vocab: int, report: Any) -> int:
    row, recipe = view(address, vocab), recipe[0]
    if recipe.temperature == 0:
        return int(torch.from_numpy(row).argmax())
    if recipe.problem == EXACT_BEST_OF_K or (recipe.min_p and not recipe.top_k):
        return NOT_OFFERED
    if recipe.problem == JS_AND_COVERAGE:
        logits = torch.from_numpy(row)
        q = ascend_js_and_coverage(torch, logits, torch.topk(logits, 8).indices)
        return pick_from_a_row(q.numpy())
    if recipe.wanted == LN_Q:
        logits = torch.from_numpy(row)
        torch.log_softmax(logits, 0, out=logits)
        return 0
    return draw(recipe, report, row, best_by_torch, weigh_by_torch)


with_numpy, with_torch = Draw(numpy_token), Draw(torch_token)
