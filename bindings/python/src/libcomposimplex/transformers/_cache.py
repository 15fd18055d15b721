"""A key-value cache that is not copied at every step, and CPU attention that suits it."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import DynamicLayer

_SPARE_TOKENS = 32
# A view of the cache has its whole buffer under this attribute. The spare room holds only finite
# numbers, so `_attend` can multiply by it and mask the result.
_WHOLE_BUFFER = "composimplex_buffer"
_ATTENTION = "composimplex_sdpa"


class RoomyLayer(DynamicLayer):
    """A cache layer with room to grow. `DynamicLayer` copies all of its tokens at every step."""

    _buffers: tuple[torch.Tensor, ...] = ()

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        states = (key_states, value_states)
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        if not self._buffers or end > self._buffers[0].shape[2]:
            grown = tuple(
                each.new_zeros((*each.shape[:2], end + _SPARE_TOKENS, each.shape[3]))
                for each in states
            )
            for old, new in zip(self._buffers, grown, strict=False):
                new[:, :, :start] = old[:, :, :start]
            self._buffers = grown
        for buffer, state in zip(self._buffers, states, strict=True):
            buffer[:, :, start:end] = state
        return self._expose(end)

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        if not self._buffers:
            return
        rows = beam_idx.to(self._buffers[0].device)
        if len(rows) > len(self._buffers[0]):
            self._buffers = tuple(buffer[rows] for buffer in self._buffers)
        else:
            moved = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
            for buffer in self._buffers:
                buffer[moved] = buffer[rows[moved]]
            self._buffers = tuple(buffer[: len(rows)] for buffer in self._buffers)
        self._expose(self.get_seq_length())

    def take_back(self, count: int) -> None:
        if self._buffers:
            self._expose(self.get_seq_length() - count)

    def _expose(self, length: int) -> tuple[torch.Tensor, torch.Tensor]:
        keys, values = (buffer[:, :, :length] for buffer in self._buffers)
        for view, buffer in zip((keys, values), self._buffers, strict=True):
            setattr(view, _WHOLE_BUFFER, buffer)
        self.keys, self.values = keys, values
        return keys, values


def speed_up_attention(model: Any) -> None:
    """Replaces SDPA for bfloat16 on a CPU, where `_attend` takes a third of its time."""
    if (
        model.device.type == "cpu"
        and model.dtype == torch.bfloat16
        and model.config._attn_implementation == "sdpa"
        and model.is_backend_compatible()
    ):
        AttentionInterface.register(_ATTENTION, _attend)
        AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation(_ATTENTION)


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    **options: Any,
) -> Any:
    keys, values = getattr(key, _WHOLE_BUFFER, None), getattr(value, _WHOLE_BUFFER, None)
    rows, heads, new_tokens, width = query.shape
    plain_mask = attention_mask is None or (
        attention_mask.dtype == torch.bool and attention_mask.shape[1] == 1
    )
    extras = any(options.get(name) is not None for name in ("position_bias", "softcap", "s_aux"))
    if keys is None or values is None or new_tokens > 1 or extras or not plain_mask:
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **options)
    length = key.shape[2]
    scores = (query.reshape(rows, keys.shape[1], -1, width) @ keys.mT).float()
    scores *= options.get("scaling") or width**-0.5
    scores[..., length:] = -torch.inf
    if attention_mask is not None:
        scores[..., :length] += torch.where(attention_mask, 0.0, -torch.inf)
    return (scores.softmax(-1).to(values.dtype) @ values).reshape(rows, 1, heads, -1), None
