"""What a host must know about a decoder."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Needs:
    """What a decoder reads, and what it asks of its host."""

    history: int
    """How many of the latest tokens it reads. `sys.maxsize` is all."""
    best_tokens: int
    """q depends only on this many of the best tokens, after the biases and penalties."""
    best_tokens_for_metrics: int
    """The same, if metrics are wanted."""
    work: int
    """A bound on one row's work, in tokens visited."""
    seed: bool
    """Whether the token depends on the seed."""
    choice: bool
    """Whether the host must take the decoder's token, which is q's mode, and not draw from q."""
    sampler: bool
    """Whether it keeps state, and so works only through a `Sampler`."""
    prompt_length: bool
    """Whether a penalty skips the prompt, so that a history must say where that ends."""
    backend: str
    """The config's: "auto", "cpu" or "gpu"."""
    threads: int
    """The config's. 0 is all cores."""


def read_needs(config: dict[str, Any], vocab: int) -> Needs:
    penalties = [config[f"{kind}_penalty"] for kind in ("repetition", "frequency", "presence")]
    window = config["penalty_window"] if penalties != [1, 0, 0] else 0
    history = sys.maxsize if window < 0 else int(window)
    rules, greedy = config["support"], config["temperature"] == 0
    best = min(vocab, rules[0]["value"]) if rules and rules[0]["type"] == "topm" else vocab
    tokens, work = vocab, len(config["logit_bias"]) + min(history, vocab)
    for rule in rules:
        work += tokens
        if rule["type"] == "topm":
            tokens = max(64, min(tokens, int(rule["value"])))
    passes = 50 if config["solver"] == "exact" else 1
    if config["solver"] == "mirror_ascent":
        passes = config["optimizer"]["steps"]
    choice = config["chooser"]["type"] == "argmax"
    return Needs(
        history,
        1 if greedy and not rules else best,
        best,
        work + tokens * passes,
        not (greedy or choice),
        choice,
        False,
        False,
        config["backend"],
        config["threads"],
    )
