"""Makes the second rows that an experiment's decoders name."""

from collections.abc import Sequence
from typing import Any

import transformers

from ...transformers._second import Second, check_same_tokens
from ..chat import filled_in
from ..errors import EvalError
from ..experiment import Experiment, SecondRow
from ..tasks.base import Problem
from .base import Codec, context_length
from .transformers import load_model


class SecondRows:
    """The second models and prompts. The constructor checks them all, and `load` reads weights."""

    def __init__(
        self,
        experiment: Experiment,
        codec: Codec,
        sources: Sequence[SecondRow],
        problems: Sequence[Problem],
        lead_in: str = "",
    ) -> None:
        self._experiment, self._codec, self._lead_in = experiment, codec, lead_in
        self._contexts: dict[tuple[str, str | None], int | None] = {}
        self._models: dict[tuple[str, str | None], Any] = {}
        for source in sources:
            if (model := self._model_of(source)) not in self._contexts:
                name, files = model[0], {**codec.source, "revision": model[1]}
                check_same_tokens(codec.tokenizer, name, **files)
                config = transformers.AutoConfig.from_pretrained(name, **files)
                self._contexts[model] = context_length(config, experiment.transformers)
            for problem in problems:
                self.room(source, problem, 1)

    def load(self, first_model: Any) -> None:
        """Loads each model once. A second prompt alone needs no other."""
        self._models[self._model_of(SecondRow())] = first_model
        for name, revision in self._contexts.keys() - self._models.keys():
            self._models[name, revision] = load_model(
                self._experiment, self._codec, name, revision=revision
            )

    def second(self, source: SecondRow, problem: Problem) -> Second:
        return Second(self._models[self._model_of(source)], self._prompt(source, problem))

    def room(self, source: SecondRow, problem: Problem, wanted: int) -> int:
        """How many of the wanted tokens fit in the second model's context."""
        context, length = self._contexts[self._model_of(source)], len(self._prompt(source, problem))
        if length == 0 or (context is not None and length >= context):
            fault = f"has {length} tokens, which leave no room" if length else "is empty"
            raise EvalError(f'the second row\'s prompt for problem "{problem.id}" {fault}')
        return wanted if context is None else min(wanted, context - length)

    def _model_of(self, source: SecondRow) -> tuple[str, str | None]:
        if source.model_name is not None:
            return source.model_name, source.revision
        return self._experiment.model_name, source.revision or self._codec.source["revision"]

    def _prompt(self, source: SecondRow, problem: Problem) -> tuple[int, ...]:
        own = source.prompt
        prompt = problem.prompt if own is None else filled_in(own, problem.prompt)
        return self._codec.encode(prompt) + self._codec.encode_more(self._lead_in)
