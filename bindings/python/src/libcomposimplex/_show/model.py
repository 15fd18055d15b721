"""Runs a Transformers model for one step."""

from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray


class NextToken:
    """A model's logits after a prompt, over the tokenizer's vocabulary."""

    def __init__(self, name: str, prompt: str, chat: bool, device: str, dtype: str) -> None:
        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"--device {device} cannot be used: {error}") from None
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
        self.prompt = self._encode(prompt, chat)
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        room = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if room and 0 < room < len(self.prompt):
            raise ValueError(f"the prompt has {len(self.prompt)} tokens, and {name} takes {room}")
        with torch.inference_mode():
            output = model.to(device)(torch.tensor([self.prompt], device=device))
        row = output.logits[0, -1, : len(self._tokenizer)]
        self.logits: NDArray[np.float32] = row.float().numpy(force=True)

    def _encode(self, prompt: str, chat: bool) -> list[int]:
        if chat:
            if not self._tokenizer.chat_template:
                raise ValueError("--chat needs a model with a chat template")
            message = {"role": "user", "content": prompt}
            encoded = self._tokenizer.apply_chat_template([message], add_generation_prompt=True)
        else:
            encoded = self._tokenizer(prompt)
        if not encoded["input_ids"]:
            raise ValueError("the prompt is empty")
        return list(encoded["input_ids"])

    def text(self, token: int) -> str:
        """What the token adds. Decoded alone, it would lose its space with some tokenizers."""
        before = self._tokenizer.decode(self.prompt)
        after: str = self._tokenizer.decode([*self.prompt, token])
        added = after[len(before) :] if after.startswith(before) else ""
        if added and "\N{REPLACEMENT CHARACTER}" not in added:
            return added
        return str(self._tokenizer.convert_ids_to_tokens(token))
