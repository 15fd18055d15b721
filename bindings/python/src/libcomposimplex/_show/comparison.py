"""What the table and the plot both show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._batch import run
from .._config import config_path
from .._decoder import Decoder
from .._pairing import give_prompt
from .._sampler import Sampler


@dataclass(frozen=True)
class Comparison:
    """A column for the model itself, and then one for each decoder."""

    labels: list[str]
    tokens: list[str]
    """The last stands for every token that is not listed."""
    probabilities: NDArray[np.float64]
    """Of the shape (tokens, columns)."""
    metrics: dict[str, NDArray[Any]]


def label(config: str) -> str:
    path = config_path(config)
    return path.stem if path else " ".join(config.split())


def _after(prompt: Sequence[int], decoder: Decoder) -> Sampler:
    """A sampler that has read the prompt. Unlike a bare decoder, it can run Mirostat too."""
    sampler = Sampler(decoder, seed=0)
    give_prompt(sampler, prompt)
    return sampler


def compare(
    decoders: Sequence[tuple[str, Decoder]],
    logits: NDArray[np.float32],
    second: NDArray[np.float32] | None,
    prompt: Sequence[int],
    token_text: Callable[[int], str],
    count: int,
) -> Comparison:
    """Lists the `count` tokens that any column likes most, in the model's order."""
    import torch

    from .._against_model import COMPARED, against_model

    labels, columns = zip(("model", Decoder()), *decoders, strict=True)
    rows = np.tile(logits, (len(columns), 1))
    q = np.empty_like(rows)
    # Each decoder gets its own call, since a call uses its first decoder's backend and threads.
    solved = [
        run(
            [_after(prompt, decoder)],
            logits,
            second=second,
            out=row,
            overwrite="prob",
            metrics=True,
        ).metrics
        for decoder, row in zip(columns, q, strict=True)
    ]
    metrics = {name: np.concatenate([column[name] for column in solved]) for name in solved[0]}
    compared = against_model(torch.from_numpy(rows), torch.from_numpy(q).log()).numpy()
    metrics.update(zip(COMPARED, compared.T, strict=True))
    listed = np.sort(np.argsort(-q.max(axis=0), kind="stable")[:count])
    listed = listed[np.argsort(-logits[listed], kind="stable")]
    others = np.delete(q, listed, axis=1).sum(axis=1, dtype=np.float64)
    return Comparison(
        list(labels),
        [*(repr(token_text(token)) for token in listed.tolist()), "all others"],
        np.vstack([q[:, listed].T, others]),
        metrics,
    )
