"""The decoders that the search tries."""

from collections.abc import Iterator
from typing import Any

from ... import Decoder

Config = dict[str, Any]

PLAIN_TEMPERATURES = [tenths / 10 for tenths in range(20)]

# Min-p and top-p come after a top-k of 200. So apart from plain temperature, every decoder needs
# only a row's best 200 tokens.
_SUPPORTS: list[Config] = [
    *({"top_k": k} for k in (5, 10, 40, 200)),
    *({"top_k": 200, "min_p": p} for p in (0.02, 0.1)),
    *({"top_k": 200, "top_p": p} for p in (0.9, 0.98)),
]
_TEMPERATURES = (0.7, 0.85, 1, 1.25, 1.5, 2)

_COVERAGE = {"type": "coverage", "weight_mode": "topm_l2"}
_DIVERSITY = {"type": "diversity_gap"}
# A first term, the utility's alpha, and values of lambda that run from sharp to flat.
_MIXES: list[tuple[str, float, tuple[float, ...]]] = [
    ("kl", 0.5, (1, 2, 3, 4, 8, 16)),
    ("kl", 0.8, (1, 2, 3, 4, 8, 16)),
    ("entropy", 0.5, (1, 1.5, 2, 3, 4, 6)),
    ("entropy", 0.8, (2, 3, 4, 6, 8, 12)),
]
_ALONE: list[tuple[str, tuple[float, ...]]] = [
    ("kl", (1, 2, 4, 8, 16, 32)),
    ("js", (2, 4, 8, 16, 32, 64)),
    ("quadratic", (2, 4, 6, 8, 12, 24)),
]

# The keys that the search varies. The others edit the logits, as a penalty does, or say where to
# run, and are kept from the baseline.
_SEARCHED = {
    *("temperature", "support", "min_keep", "xtc", "dynamic_temperature", "mirostat"),
    *("adaptive_p", "base_distribution", "lambda", "regularizers", "solver", "optimizer"),
    *("chooser", "guidance"),
}


def grid(baseline: Decoder, samples: int) -> list[Config]:
    """The configs to try, plain temperature first. Each keeps the baseline's edits to the logits."""
    defaults = Decoder().config
    kept = {
        key: value
        for key, value in baseline.config.items()
        if key not in _SEARCHED and value != defaults.get(key)
    }
    return [{**config, **kept} for config in _searched(samples)]


def _searched(samples: int) -> Iterator[Config]:
    yield from ({"temperature": each} for each in PLAIN_TEMPERATURES)
    for support in _SUPPORTS:
        yield from ({"temperature": each, **support} for each in _TEMPERATURES)
    # The optimum depends only on temperature times lambda, so one temperature is enough.
    for top_k in (10, 200):
        shared = {"temperature": 0.5, "top_k": top_k}
        for name, lambdas in _ALONE:
            yield from ({**shared, "lambda": each, "regularizers": [name]} for each in lambdas)
        for name, alpha, lambdas in _MIXES:
            for utility in (_COVERAGE, _DIVERSITY):
                terms = [{"type": name, "alpha": round(1 - alpha, 2)}, {**utility, "alpha": alpha}]
                for each in lambdas:
                    yield {**shared, "lambda": each, "regularizers": terms, "K": samples}
