"""Runs a Transformers model for one step."""

from argparse import Namespace
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from ..transformers._second import check_same_tokens, fitted


class NextToken:
    """A model's logits after a prompt, over the tokenizer's vocabulary, and any second row."""

    def __init__(self, arguments: Namespace) -> None:
        self._device, self._dtype = arguments.device, arguments.dtype
        try:
            torch.empty(0, device=self._device)
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"--device {self._device} cannot be used: {error}") from None
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(arguments.model)
        self._models: dict[str, Any] = {}
        self.prompt = self._encode(arguments.prompt, arguments.chat)
        self.second: NDArray[np.float32] | None = None
        name, text = arguments.second_model, arguments.second_prompt
        second_prompt = self.prompt if text is None else self._encode(text, arguments.chat)
        if name is not None:
            check_same_tokens(self._tokenizer, name)
        self.logits: NDArray[np.float32] = self._row(arguments.model, self.prompt)[0].numpy()
        if name is not None or text is not None:
            row = self._row(name or arguments.model, second_prompt)
            self.second = fitted(row, len(self.logits), is_true_vocab=True)[0].numpy()

    def _row(self, name: str, prompt: list[int]) -> torch.Tensor:
        if name not in self._models:
            loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=self._dtype)
            self._models = {name: loaded.to(self._device)}
        model = self._models[name]
        room = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if room and 0 < room < len(prompt):
            raise ValueError(f"the prompt has {len(prompt)} tokens, and {name} takes {room}")
        with torch.inference_mode():
            logits: torch.Tensor = model(torch.tensor([prompt], device=self._device)).logits
        return logits[:, -1, : len(self._tokenizer)].float().cpu()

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
