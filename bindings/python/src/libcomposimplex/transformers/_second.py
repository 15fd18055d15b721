"""Runs the model that gives a decoder its second row of logits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .._arrays import Array
from .._decoder import Decoder
from .._pairing import HOW_TO_READ_ONE
from ._batch import Batch, Tokens, prompts_in


class SecondModel:
    """The source of a second row: another model, another prompt, or both.

    The model reads each sequence's output after the prompt, with a cache of its own.

    Args:
        model: A causal language model with the first one's tokenizer. It may be the first itself.
        input_ids: Its prompts: one for all sequences, or one for each of the first model's
            prompts. By default it reads the same ones.
        attention_mask: Marks their padding.
    """

    def __init__(
        self, model: Any, input_ids: Array | None = None, attention_mask: Array | None = None
    ) -> None:
        if input_ids is None and attention_mask is not None:
            raise ValueError("an attention_mask needs its input_ids")
        self._model = model
        self._prompts = None if input_ids is None else prompts_in(input_ids, attention_mask)

    def _beside(self, prompts: Sequence[Tokens]) -> list[Second]:
        """The source of each sequence's second row. Sequences of one prompt must be neighbours."""
        if self._prompts is None:
            if not all(prompts):
                raise ValueError("a prompt has no token ids, so the SecondModel needs its own")
            return [Second(self._model, prompt) for prompt in prompts]
        copies, spare = divmod(len(prompts), len(self._prompts))
        runs = (prompts[at : at + copies] for at in range(0, len(prompts), copies or 1))
        if spare or (len(self._prompts) > 1 and any(len(set(run)) > 1 for run in runs)):
            raise ValueError(
                f"the SecondModel has {len(self._prompts)} prompts: give it one, or one for each"
            )
        return [Second(self._model, prompt) for prompt in self._prompts for _ in range(copies)]


class Second(NamedTuple):
    """What gives one sequence its second row."""

    model: Any
    prompt: Tokens


def check_pairing(decoder: Decoder, second: SecondModel | None) -> None:
    if not isinstance(second, SecondModel | None):
        raise TypeError(f"`second` must be a SecondModel, not {type(second).__name__}")
    reads = decoder.needs(1).second_row
    if reads and second is None:
        raise ValueError("the decoder reads a second row: give it `second=SecondModel(model)`")
    if second is not None and not reads:
        raise ValueError(
            f"there is a `second`, but the decoder reads no second row: {HOW_TO_READ_ONE}"
        )


def check_same_tokens(tokenizer: Any, second_name: str, **source: Any) -> None:
    """Raises unless both tokenizers have the same tokens.

    Added tokens may differ, as they do between a base model and its tuned one.
    """
    from transformers import AutoTokenizer

    other: Any = AutoTokenizer.from_pretrained(second_name, **source)
    added = {*tokenizer.get_added_vocab().values(), *other.get_added_vocab().values()}
    ours, theirs = (
        {token: id for token, id in each.get_vocab().items() if id not in added}
        for each in (tokenizer, other)
    )
    if ours != theirs:
        raise ValueError(
            f"{second_name} has other tokens than the first model, so it gives no second row"
        )


def second_batch(seconds: Sequence[Second]) -> Batch:
    """A batch of the second prompts, which must all be for one model."""
    return Batch(seconds[0].model, [each.prompt for each in seconds])


def fitted(second: torch.Tensor, width: int, is_true_vocab: bool) -> torch.Tensor:
    """Cuts second rows to `width`. Wider ones are refused unless that is the true vocabulary."""
    if second.shape[1] < width or (second.shape[1] > width and not is_true_vocab):
        advice = "" if is_true_vocab else ". If they share a tokenizer, give vocab=len(tokenizer)"
        raise ValueError(
            f"the second model has {second.shape[1]} logits a row, and the first {width}{advice}"
        )
    return second[:, :width]


class Pair:
    """A batch of the first model, and if there are `seconds`, one of the second in step with it."""

    def __init__(
        self,
        model: Any,
        prompts: Sequence[Tokens],
        seconds: Sequence[Second | None],
        vocab: int | None,
    ) -> None:
        self._vocab = vocab
        self._first = Batch(model, prompts)
        self._second = second_batch(given) if (given := list(filter(None, seconds))) else None

    def logits(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        first = self._first.logits()[:, : self._vocab].float()
        if self._second is None:
            return first, None
        return first, fitted(self._second.logits(), first.shape[1], self._vocab is not None)

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        self._first.advance(parents, tokens)
        if self._second is not None:
            self._second.advance(parents, tokens)


class Follower:
    """Keeps the second model in step with one call of `generate`, which gives only the ids."""

    def __init__(self, seconds: Sequence[Second]) -> None:
        self._seconds = seconds
        self._batch: Batch | None = None
        self._outputs: list[Tokens] = []

    def logits(self, outputs: list[Tokens]) -> torch.Tensor:
        """The second model's logits after each output. A rejected draft shortens the outputs."""
        # The batch is put back only on success, so that an exception cannot leave a cache that
        # disagrees with `_outputs`.
        batch, self._batch = self._batch, None
        kept = len(outputs[0]) - 1
        goes_on = kept >= 0 and [old[:kept] for old in self._outputs] == [o[:-1] for o in outputs]
        if batch is not None and goes_on and batch.take_back(len(self._outputs[0]) - kept):
            batch.advance(range(len(outputs)), [output[-1] for output in outputs])
        else:
            texts = zip(self._seconds, outputs, strict=True)
            batch = second_batch([Second(model, prompt + new) for (model, prompt), new in texts])
        self._batch, self._outputs = batch, outputs
        return batch.logits_on_device()
