"""Describes drafted tokens, and the distributions that they came from, to the library."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from ._arrays import Array, Integers, choice, pointer, token_list
from ._input import Input
from ._native import growable
from ._output import FORMS


@dataclass(frozen=True, eq=False)
class Draft:
    """Drafted tokens, for `Sampler.verify`."""

    tokens: Integers
    distributions: Array | None = None
    """A row for each token: the distribution that it was really drawn from, as `run` writes it."""
    _: KW_ONLY
    form: Literal["log_prob", "prob"] = "log_prob"
    """Whether those rows hold ln d or d."""
    candidates: Array | None = None
    """The token id of each entry, if the rows are lists of candidates."""
    candidate_counts: Integers | None = None
    """How many candidates each row has, if not all."""


class DescribedDraft:
    """A `csx_draft`, and the arrays that it points to."""

    def __init__(self, draft: Integers | Draft, vocab: int) -> None:
        draft = draft if isinstance(draft, Draft) else Draft(draft)
        self.tokens = token_list(draft.tokens, "a draft")
        self.struct = growable("csx_draft")
        self.struct.tokens, self.struct.count = pointer("int32_t *", self.tokens), len(self.tokens)
        self.struct.form = choice(FORMS, draft.form, "form")
        if draft.distributions is not None:
            self._distributions = Input(
                draft.distributions,
                vocab=vocab,
                candidates=draft.candidates,
                candidate_counts=draft.candidate_counts,
            )
            self.struct.distributions = self._distributions.struct
        elif draft.candidates is not None or draft.candidate_counts is not None:
            raise ValueError("a draft's candidates need its distributions")
