"""Steps a Transformers model through sequences that branch, and finish at different times.

`generate` would read each prompt once for every sample, and carry finished rows to the end.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from .._arrays import Array, as_numpy
from ._cache import RoomyLayer
from ._histories import unmasked

Tokens = tuple[int, ...]


def prompts_in(input_ids: Array, attention_mask: Array | None) -> list[Tokens]:
    """What a tokenizer gave, without its padding."""
    ids = as_numpy(input_ids)
    mask = None if attention_mask is None else as_numpy(attention_mask) != 0
    if ids.ndim != 2 or (mask is not None and mask.shape != ids.shape):
        raise ValueError("input_ids and attention_mask must have the shape (prompts, tokens)")
    prompts = [tuple(row.tolist()) for row in unmasked(ids, mask)]
    if not prompts or not all(prompts):
        raise ValueError("there must be a prompt, and each must have a token")
    return prompts


def arrange(parents: Sequence[int]) -> list[int]:
    """Orders the next step's sequences so that as many as possible keep their parent's row.

    `parents` has the row that each one continues. A sequence that stays needs no copy in the cache.
    """
    staying = {row: child for child, row in enumerate(parents) if row < len(parents)}
    moving = (child for child, row in enumerate(parents) if staying.get(row) != child)
    return [staying[row] if row in staying else next(moving) for row in range(len(parents))]


class Batch:
    """Sequences under way. Those that are equal so far share one row of the model."""

    def __init__(self, model: Any, prompts: Sequence[Tokens]) -> None:
        if model.config.is_encoder_decoder:
            raise ValueError(f"{type(model).__name__} has an encoder; this needs a causal model")
        self._model = model
        self._accepted = inspect.signature(model.forward).parameters
        self._cache = DynamicCache(config=model.config)
        self._cache.layers = [
            RoomyLayer() if type(layer) is DynamicLayer else layer for layer in self._cache.layers
        ]
        rows = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
        self._rows = [rows[prompt] for prompt in prompts]
        width = max(map(len, rows))
        self._mask = self._tensor([[0] * (width - len(p)) + [1] * len(p) for p in rows])
        self._forward(self._tensor([[0] * (width - len(p)) + list(p) for p in rows]))

    def logits(self) -> torch.Tensor:
        """A copy on the CPU, with a row for each sequence."""
        return self._logits.cpu()[self._rows]

    def logits_on_device(self) -> torch.Tensor:
        return self._logits[self._rows]

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """Sequence i becomes the old sequence `parents[i]` and then `tokens[i]`."""
        steps = [(self._rows[each], token) for each, token in zip(parents, tokens, strict=True)]
        distinct = list(dict.fromkeys(steps))
        order = arrange([row for row, _ in distinct])
        rows = {distinct[child]: row for row, child in enumerate(order)}
        self._rows = [rows[step] for step in steps]
        sources, fed = self._tensor(list(rows)).T
        if sources.tolist() != list(range(len(self._mask))):
            self._cache.reorder_cache(sources)
        self._mask = torch.nn.functional.pad(self._mask[sources], (0, 1), value=1)
        self._forward(fed[:, None])

    def take_back(self, count: int) -> bool:
        """Drops each sequence's last `count` tokens, or returns False if the cache cannot.

        The logits are stale until the next `advance`.
        """
        layers = [layer for layer in self._cache.layers if isinstance(layer, RoomyLayer)]
        if count and len(layers) < len(self._cache.layers):
            return False
        self._mask = self._mask[:, : self._mask.shape[1] - count]
        for layer in layers if count else ():
            layer.take_back(count)
        return True

    def _tensor(self, values: Sequence[Any]) -> Any:
        return torch.tensor(values, dtype=torch.long, device=self._model.device)

    def _forward(self, tokens: torch.Tensor) -> None:
        positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        optional: dict[str, Any] = {"position_ids": positions, "logits_to_keep": 1}
        arguments = {name: value for name, value in optional.items() if name in self._accepted}
        # Transformers renamed this argument in the course of version 5.
        arguments["cache" if "cache" in self._accepted else "past_key_values"] = self._cache
        with torch.no_grad():
            output = self._model(tokens, attention_mask=self._mask, use_cache=True, **arguments)
        self._logits: torch.Tensor = output.logits[:, -1]
