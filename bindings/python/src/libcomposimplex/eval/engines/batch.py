"""Steps a Transformers model through a batch whose rows finish at different times.

`generate` would read each prompt once for every sample, and carry finished rows to the end.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from .cache import RoomyLayer


def fill_gaps(live: Sequence[bool]) -> list[int]:
    """The live rows, in the order that moves the fewest: the last ones take the freed places."""
    count = sum(live)
    spare = (row for row in range(count, len(live)) if live[row])
    return [row if live[row] else next(spare) for row in range(count)]


class Batch:
    """`logits` has a row for each live sequence."""

    def __init__(self, model: Any, prompts: Sequence[tuple[int, ...]]) -> None:
        self._model = model
        self._accepted = inspect.signature(model.forward).parameters
        self._cache = DynamicCache(config=model.config)
        self._cache.layers = [
            RoomyLayer() if type(layer) is DynamicLayer else layer for layer in self._cache.layers
        ]
        distinct = list(dict.fromkeys(prompts))
        width = max(map(len, distinct))
        self._mask = self._tensor([[0] * (width - len(p)) + [1] * len(p) for p in distinct])
        self._forward(self._tensor([[0] * (width - len(p)) + list(p) for p in distinct]))
        rows = [distinct.index(prompt) for prompt in prompts]
        self.keep(rows)
        self.logits: torch.Tensor = self.logits[rows]

    def keep(self, rows: Sequence[int]) -> None:
        """Goes on with these rows only, in this order."""
        index = self._tensor(rows)
        self._cache.reorder_cache(index)
        self._mask = self._mask[index]

    def advance(self, tokens: Sequence[int]) -> None:
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        self._forward(self._tensor(tokens)[:, None])

    def _tensor(self, values: Sequence[Any]) -> Any:
        return torch.tensor(values, dtype=torch.long, device=self._model.device)

    def _forward(self, tokens: torch.Tensor) -> None:
        positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        optional: dict[str, Any] = {"position_ids": positions, "logits_to_keep": 1}
        arguments = {name: value for name, value in optional.items() if name in self._accepted}
        # Transformers renamed it in the course of version 5.
        arguments["cache" if "cache" in self._accepted else "past_key_values"] = self._cache
        with torch.no_grad():
            output = self._model(tokens, attention_mask=self._mask, use_cache=True, **arguments)
        self.logits = output.logits[:, -1]
