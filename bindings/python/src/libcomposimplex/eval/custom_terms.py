"""An experiment's own regularisers, and what a stored evaluation keeps of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from .. import Iterate, Regularizer, regularizer
from .._named_regularizers import load
from .._regularizer import Callback
from .errors import EvalError
from .experiment import Experiment
from .fingerprint import fingerprint


@dataclass(frozen=True)
class Term:
    function: Regularizer
    record: dict[str, Any]
    """What is stored with each decoder that uses it."""


def imported(experiment: Experiment) -> dict[str, Term]:
    terms = {}
    for name, reference in experiment.custom_regularizers.items():
        try:
            function = load(reference, experiment.folder)
        except ValueError as error:
            raise EvalError(
                f"custom_regularizers.{name}: {error}\n"
                "To see a stored run without it, use `composimplex eval --report-only`."
            ) from error
        record = {
            "function": reference,
            "sum_over_tokens": Callback(name, function).declared.sum_over_tokens,
            "source_sha256": fingerprint(reference, experiment.folder),
        }
        terms[name] = Term(function, record)
    return terms


def stand_in(record: Mapping[str, Any]) -> Term:
    """A term that is never run, with which a report resolves a config and imports no user code."""

    # A term with no stored record is declared a sum over tokens, which every solver accepts.
    @regularizer(sum_over_tokens=record.get("sum_over_tokens", True))
    def refuse(_: Iterate) -> NoReturn:
        raise EvalError("a report runs no regulariser")

    return Term(refuse, dict(record))
