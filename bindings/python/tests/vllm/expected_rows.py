"""The rows that the library gives with no vLLM."""

import torch

import libcomposimplex as csx

PENALISED = {"top_k": 20, "frequency_penalty": 2, "penalty_window": 3}


def solved(config, row, history=()):
    row = row.clone()
    if config:
        csx.Decoder(config).solve(row, history=history)
    return row


def assert_rows(actual, given, configs, histories=None):
    histories = histories or [()] * len(configs)
    expected = torch.stack(list(map(solved, configs, given, histories)))
    assert torch.equal(actual.as_subclass(torch.Tensor), expected)
