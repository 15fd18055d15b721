"""What the engines share: the tokenizer, and the state of a completion under way."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from jinja2 import TemplateError

from ... import Decoder
from ..chat import Message, Prompt
from ..errors import EvalError
from ..experiment import Draws, EngineOptions, Experiment
from ..results import Finish, Rank
from ..tasks.base import Problem

if TYPE_CHECKING:  # It imports torch, which a report does without.
    from ...transformers._second import Second


@dataclass
class Draft:
    """A completion to generate. The engine fills in `tokens` and the fields after it."""

    prompt: tuple[int, ...]
    seed: int
    max_tokens: int
    draws: Draws = "independent"
    member: int = 0
    """Its index in a spread or distinct group, whose members share a prompt and a seed."""
    group_size: int = 1
    second: "Second | None" = None
    tokens: list[int] = field(default_factory=list)
    finish: Finish = "length"
    latency_seconds: float = 0.0
    engine_seconds: float = 0.0
    distribution: dict[str, float] = field(default_factory=dict)
    against_model: dict[str, float] | None = None
    rank: Rank | None = None


def histories(decoder: Decoder, vocab: int, drafts: Sequence[Draft]) -> dict[str, Any]:
    """The arguments that tell `run` what the decoder must know of these drafts' texts."""
    if decoder.needs(vocab).history == 0:
        return {}
    return {
        "history": [[*draft.prompt, *draft.tokens] for draft in drafts],
        "prompt_length": [len(draft.prompt) for draft in drafts],
    }


class Engine(Protocol):
    def generate(self, decoder: Decoder, drafts: Sequence[Draft]) -> Iterator[int]:
        """Completes the drafts as one batch, and yields the index of each as it finishes."""


def context_length(config: Any, options: EngineOptions) -> int | None:
    own: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)
    return options.max_model_len or own


class Codec:
    """The model's tokenizer, chat template, context length and ways to end."""

    def __init__(self, experiment: Experiment, options: EngineOptions) -> None:
        import transformers

        self._experiment = experiment
        name = experiment.model_name
        self.source = options.source
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, **self.source)
        config = transformers.AutoConfig.from_pretrained(name, **self.source)
        try:
            generation = transformers.GenerationConfig.from_pretrained(
                name, revision=options.revision or "main"
            )
        except OSError:  # The file is optional.
            generation = transformers.GenerationConfig.from_model_config(config)
        self.end_tokens: set[int] = set()
        for ids in (generation.eos_token_id, self.tokenizer.eos_token_id):
            self.end_tokens.update([ids] if isinstance(ids, int) else ids or [])
        self.stop_sequences = experiment.stop_sequences
        self.vocab = len(self.tokenizer)
        self._context = context_length(config, options)
        if experiment.chat_template.enabled and not self.tokenizer.chat_template:
            raise EvalError(f"chat_template.enabled is true, but {name} has no chat template")

    def encode(self, prompt: Prompt) -> tuple[int, ...]:
        """Messages go through the chat template, whether or not the experiment enables it."""
        if not isinstance(prompt, str):
            prompt = self._chat(prompt)
        elif self._experiment.chat_template.enabled:
            prompt = self._chat([{"role": "user", "content": prompt}])
        elif self._experiment.add_bos_token is None:
            return self._with_own_start(prompt)
        elif self._experiment.add_bos_token:
            prompt = (self.tokenizer.bos_token or "") + prompt
        return tuple(self.tokenizer.encode(prompt, add_special_tokens=False))

    def _chat(self, messages: list[Message]) -> str:
        name, template = self._experiment.model_name, self._experiment.chat_template
        if not self.tokenizer.chat_template:
            raise EvalError(f"its prompt is chat messages, but {name} has no chat template")
        try:
            text: str = self.tokenizer.apply_chat_template(
                messages,
                tokenize=False,
                add_generation_prompt=True,
                **template.model_dump(include={"enable_thinking"}, exclude_none=True),
            )
        except TemplateError as error:
            raise EvalError(f"the chat template of {name} refuses its prompt: {error}") from error
        return text

    def _with_own_start(self, prompt: str) -> tuple[int, ...]:
        """Encodes a prompt with the special tokens that the tokenizer puts before a text.

        Those that it puts after a text are left out, since they would end it.
        """
        encoded = self.tokenizer(prompt, return_special_tokens_mask=True)
        count = len(list(itertools.takewhile(bool, encoded["special_tokens_mask"])))
        start = tuple(encoded["input_ids"][:count])
        tokens = tuple(self.tokenizer.encode(prompt, add_special_tokens=False))
        return tokens if tokens[:count] == start else start + tokens

    def encode_more(self, text: str) -> tuple[int, ...]:
        """Encodes text that continues other text, without the space that some tokenizers add."""
        before, joined, alone = (
            self.tokenizer.encode(each, add_special_tokens=False)
            for each in ("\n", "\n" + text, text)
        )
        return tuple(joined[len(before) :] if joined[: len(before)] == before else alone)

    def decode_more(self, sequences: Iterable[Sequence[int]]) -> list[str]:
        """The text that each sequence adds. Some tokenizers drop a space from one on its own."""
        before = self.tokenizer.encode("\n", add_special_tokens=False)
        start, *texts = self.tokenizer.batch_decode(
            [before, *([*before, *tokens] for tokens in sequences)], skip_special_tokens=True
        )
        return [text[len(start) :] for text in texts]

    def room_after(self, prompt: Sequence[int], wanted: int) -> int:
        """How many of the wanted tokens fit in the context."""
        return wanted if self._context is None else min(wanted, self._context - len(prompt))

    def encode_problem(self, problem: Problem, lead_in: str = "") -> tuple[int, ...]:
        """Encodes the prompt and the reply's `lead_in`. Raises if they leave no room for more."""
        try:
            tokens = self.encode(problem.prompt) + self.encode_more(lead_in)
        except EvalError as error:
            raise EvalError(f'problem "{problem.id}": {error}') from error
        if self.room_after(tokens, 1) < 1:
            raise EvalError(
                f'the {len(tokens)} tokens of problem "{problem.id}" leave no room for a '
                "completion; see max_model_len, under transformers or vllm"
            )
        return tokens

    def extend(self, draft: Draft, token: int) -> bool:
        """Adds a token, and says whether the draft goes on."""
        draft.tokens.append(token)
        draft.finish = self.finish(draft.tokens)
        return draft.finish == "length" and len(draft.tokens) < draft.max_tokens

    def finish(self, tokens: list[int]) -> Finish:
        """Why these tokens end a completion, or "length" if only its limit would."""
        if tokens[-1] in self.end_tokens:
            return "end"
        return "stop" if self.has_stopped(tokens) else "length"

    def text(self, draft: Draft) -> str:
        """The completion, up to its end token or its first stop sequence."""
        tokens = draft.tokens[:-1] if draft.finish == "end" else draft.tokens
        text = str(self.tokenizer.decode(tokens, skip_special_tokens=True))
        stops = (text.find(stop) for stop in self.stop_sequences)
        return text[: min((at for at in stops if at >= 0), default=len(text))]

    def has_stopped(self, tokens: list[int]) -> bool:
        # Each token holds at least a byte, so a stop sequence lies within that many of the last
        # tokens. One more is decoded, since decoding may drop a leading space.
        return any(
            stop in self.tokenizer.decode(tokens[-len(stop.encode()) - 1 :])
            for stop in self.stop_sequences
        )
