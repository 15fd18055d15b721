"""Finds out which call of `generate` a row of scores belongs to.

Transformers gives a processor only ids and scores. Those do not show where the prompt ends, whether
the model or a drafter is asking, or whether the answer will be used. So this module reads those
facts from the local variables of `generate`, further up the stack.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any, Literal

import torch
import transformers
from transformers import GenerationMixin
from transformers.generation.candidate_generator import (
    CandidateGenerator,
    PromptLookupCandidateGenerator,
)


def _code_with(method: str, variables: str) -> CodeType:
    """The code of a generation method. Raises if it lacks a variable that this module reads."""
    code: CodeType = inspect.unwrap(getattr(GenerationMixin, method)).__code__
    if missing := set(variables.split()) - {*code.co_varnames, *code.co_cellvars}:
        raise ImportError(
            f"libcomposimplex cannot follow Transformers {transformers.__version__}, whose "
            f"{method} has no {', '.join(sorted(missing))}"
        )
    return code


_GENERATE = _code_with(
    "generate", "generation_config input_ids inputs_tensor kwargs logits_processor model_kwargs"
)
_SAMPLE = _code_with("_sample", "unfinished_sequences")
_ASSISTED = _code_with("_assisted_decoding", "candidate_input_ids cur_len i new_logits")

# The inputs that say nothing more about a prompt than its ids or embeddings and its mask do.
_TEXT_INPUTS = {
    *("input_ids", "inputs_embeds", "attention_mask", "position_ids", "token_type_ids"),
    *("decoder_input_ids", "decoder_attention_mask", "cache", "past_key_values", "logits_to_keep"),
}

Asker = Literal["model", "drafter", "prompt_lookup"]


class Generation:
    """A call of `generate` that is under way."""

    def __init__(self, frame: FrameType) -> None:
        self._frame, self._names = frame, frame.f_locals
        self._model = self._names["self"]
        # Each call makes a config of its own, with its arguments and the model's defaults.
        self.config: Any = self._names["generation_config"]
        # A call that hands over to a custom recipe, or to continuous batching, has no ids.
        self.prompts: torch.Tensor | None = self._names.get("input_ids")

    def attention_mask(self) -> torch.Tensor | None:
        """The attention mask of `prompts`, if the call has one."""
        mask: torch.Tensor | None = self._names["model_kwargs"].get("attention_mask")
        if mask is None or self.prompts is None or self._model.config.is_encoder_decoder:
            return None
        return mask if mask.shape == self.prompts.shape else None

    def inherits(self, setting: str) -> bool:
        """Whether the setting comes from the model's generation config, and not from the caller."""
        own = getattr(self._model.generation_config, setting)
        return setting not in self._names["kwargs"] and own == getattr(self.config, setting)

    def only_draws_from(self, processor: object) -> bool:
        """Whether the processor's scores go neither to the caller nor to another processor."""
        given = self._names["logits_processor"]
        is_custom = self._names.get("custom_generate") is not None
        return (
            bool(given) and given[-1] is processor and not (self.config.output_scores or is_custom)
        )

    def has_watermark(self) -> bool:
        """Whether the model's generation config, or one passed whole, has a watermark."""
        # Only the decorator around `generate` still has the config as it was given.
        given = self._frame.f_back.f_locals.get("kwargs", {}) if self._frame.f_back else {}
        sources = (self._model.generation_config, given.get("generation_config"))
        return any(getattr(source, "watermarking_config", None) is not None for source in sources)

    def prompt_of_each(self, count: int) -> list[int]:
        """For each sequence, the number of its prompt, from 0.

        If `num_return_sequences` is 1, equal prompts in the batch get the same number.
        """
        names, copies = self._names, self.config.num_return_sequences
        if copies > 1:
            return [index // copies for index in range(count)]
        parts = names["inputs_tensor"], self.prompts, names["model_kwargs"].get("attention_mask")
        prompts = zip(*(map(_as_bytes, part) for part in parts if part is not None), strict=True)
        numbers: dict[tuple[bytes, ...], int] = {}
        numbered = [numbers.setdefault(prompt, len(numbers)) for prompt in prompts]
        given = {name for name, value in names["kwargs"].items() if value is not None}
        others = sorted(name for name in given - _TEXT_INPUTS if not hasattr(self.config, name))
        if others and len(numbers) < count:
            raise ValueError(
                f"equal prompts may differ in {', '.join(others)}, so `spread` must be the size of "
                "a group"
            )
        return numbered


def _as_bytes(row: torch.Tensor) -> bytes:
    return row.cpu().contiguous().view(torch.uint8).numpy().tobytes() if row.numel() else b""


@dataclass(frozen=True)
class Call:
    """One call of `generate`, or one run of a loop of the user's own."""

    identity: object
    prompt_width: int
    asker: Asker = "model"
    generation: Generation | None = None


def running_call() -> Call | None:
    """The call of `generate` that this thread is in. Inside an assistant's, it is the outer one."""
    asker: Asker = "model"
    for frame in _callers():
        if frame.f_code.co_name == "get_candidates":
            owner = frame.f_locals.get("self")
            if isinstance(owner, PromptLookupCandidateGenerator):
                asker = "prompt_lookup"
            elif isinstance(owner, CandidateGenerator):
                asker = "drafter"
        elif frame.f_code is _GENERATE:
            generation = Generation(frame)
            if generation.prompts is not None and not generation.config.is_assistant:
                return Call(generation.config, generation.prompts.shape[1], asker, generation)
    return None


def is_about_to_batch_continuously() -> bool:
    calls = (frame.f_locals["kwargs"] for frame in _callers() if frame.f_code is _GENERATE)
    return any(arguments.get("cache_implementation") == "paged" for arguments in calls)


def discarded_rows() -> set[int]:
    """The rows of the model's current step whose tokens `generate` is sure not to use.

    It goes on asking about a sequence that has ended, and about every place along a draft.
    """
    for frame in _callers():
        if frame.f_code is _SAMPLE:
            going = frame.f_locals["unfinished_sequences"].tolist()
            return {index for index, goes_on in enumerate(going) if not goes_on}
        if frame.f_code is _ASSISTED:
            names = frame.f_locals
            drafts = names["candidate_input_ids"][0, names["cur_len"] :][: names["i"]].tolist()
            ends = names["generation_config"]._eos_token_tensor
            for draft, row in zip(drafts, names["new_logits"][0]):
                if row[draft] == -torch.inf or (ends is not None and draft in ends):
                    return {0}
            break
    return set()


def _callers() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


class OwnLoop:
    """Stands in for `running_call` outside `generate`, where there are only the ids to go by."""

    def __init__(self) -> None:
        self._latest: tuple[Call, torch.Tensor] | None = None

    def call(self, input_ids: torch.Tensor) -> Call:
        """The run that the ids belong to, which is a new one unless they continue the latest.

        They continue it if they add one token to the previous ids, or to a prefix of those.
        """
        width = input_ids.shape[1]
        call = Call(object(), width)
        if self._latest is not None:
            running, seen = self._latest
            before = input_ids[:, :-1].to(seen.device)
            if width > running.prompt_width and torch.equal(before, seen[:, : width - 1]):
                call = running
        self._latest = call, input_ids.clone()
        return call
