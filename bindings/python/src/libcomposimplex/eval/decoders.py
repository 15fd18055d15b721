"""Turns `sampler`, `decoders` and their sweeps into the named decoders of an experiment."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, PositiveInt, ValidationError

from .. import ConfigError, Decoder
from .._other_tools import MODELS_OWN, Importer
from .errors import EvalError, suggest
from .experiment import AnyCase, Backend, Draws, Experiment, Section, explain, spelling

# The library's limit on K, and on the size of a group.
MAX_GROUP = 4096

_Maker = Callable[[dict[str, Any]], Decoder]


class _Sweep(Section):
    lambdas: list[Annotated[float, Field(ge=0)]] | None = Field(
        default=None, alias="lambda", min_length=1
    )
    alpha: list[Annotated[float, Field(ge=0, le=1)]] | None = Field(default=None, min_length=1)
    draws: list[Annotated[Draws, AnyCase]] | None = Field(default=None, min_length=1)


class _OwnKeys(Section):
    """The keys of a decoder that are the experiment's business, not the library's."""

    max_new_tokens: PositiveInt = 512
    draws: Annotated[Draws, AnyCase] = "independent"
    dialect: str | None = None
    settings: Any = None
    sweep: _Sweep = _Sweep()


@dataclass(frozen=True)
class Entrant:
    name: str
    decoder: Decoder
    max_new_tokens: int
    draws: Draws

    def settings(self) -> dict[str, Any]:
        """What decides its completions."""
        settings = {**_deciding_keys(self.decoder), "max_new_tokens": self.max_new_tokens}
        return settings if self.draws == "independent" else {**settings, "draws": self.draws}


def _deciding_keys(decoder: Decoder) -> dict[str, Any]:
    return {key: each for key, each in decoder.config.items() if key not in ("threads", "backend")}


def resolve_again(stored: dict[str, Any]) -> dict[str, Any]:
    """An entrant's stored settings as this release would write them, with any keys added since."""
    own = {key: value for key, value in stored.items() if key in _OwnKeys.model_fields}
    try:
        decoder = Decoder({key: value for key, value in stored.items() if key not in own})
    except ConfigError:  # It then differs from any decoder of this release, and says where.
        return stored
    return {**_deciding_keys(decoder), **own}


def make_entrants(experiment: Experiment, backend: Backend = "transformers") -> list[Entrant]:
    """In the file's order, but with the baseline first."""
    entrants = []
    importer = Importer(experiment.model_name, experiment.engine_options(backend).source)
    for name, own in (experiment.decoders or {"sampler": {}}).items():
        place = f"decoders.{name}" if experiment.decoders else "sampler"
        config = {**_spelled(experiment.sampler, "sampler"), **_spelled(own, place)}
        config = {key: value for key, value in config.items() if value is not None}
        try:
            own_keys = {key: config.pop(key) for key in _OwnKeys.model_fields if key in config}
            keys = _OwnKeys.model_validate(own_keys)
            make = _maker(experiment, importer, keys)
            entrants += _expand(name if experiment.decoders else "", config, keys, make)
        except ValidationError as error:
            raise EvalError(explain(error, place)) from error
        except (ValueError, OSError) as error:
            raise EvalError(f"{place}: {error}") from error
    names = [entrant.name for entrant in entrants]
    for name in names:
        if names.count(name) > 1:
            raise EvalError(f'two decoders are named "{name}"')
    baseline = experiment.evaluation.baseline or names[0]
    if baseline not in names:
        raise EvalError(f'unknown evaluation.baseline "{baseline}"; {suggest(baseline, names)}')
    return sorted(entrants, key=lambda entrant: entrant.name != baseline)


def _spelled(config: dict[str, Any], place: str) -> dict[str, Any]:
    spelled = {spelling(key): value for key, value in config.items()}
    if len(spelled) < len(config):
        raise EvalError(f"{place}: a key is repeated in another spelling")
    return spelled


def _maker(experiment: Experiment, importer: Importer, own: _OwnKeys) -> _Maker:
    """Beside another tool's settings, a decoder's config is their overrides."""
    settings = own.settings
    if own.dialect is None and settings is None:
        return Decoder
    if own.dialect is None or not isinstance(settings, str | dict):
        raise ConfigError(
            "another tool's settings need `dialect`, which is transformers, llama.cpp or vllm, "
            f"and `settings`, which is a file, a mapping or `{MODELS_OWN}`"
        )
    if isinstance(settings, str) and settings != MODELS_OWN and "{" not in settings:
        settings = experiment.locate(settings)
    return functools.partial(importer.decoder, own.dialect, settings)


def _expand(name: str, config: dict[str, Any], own: _OwnKeys, make: _Maker) -> list[Entrant]:
    entrants = []
    unswept: list[float | None] = [None]
    for strength, alpha in itertools.product(
        own.sweep.lambdas or unswept, own.sweep.alpha or unswept
    ):
        swept, label = dict(config), [name]
        if strength is not None:
            swept["lambda"] = strength
            label.append(f"lambda={strength:g}")
        if alpha is not None:
            swept["regularizers"] = _reweighted(swept, alpha, make)
            label.append(f"alpha={alpha:g}")
        decoder = make(swept)
        for draws in own.sweep.draws or [own.draws]:
            suffix = [draws] if own.sweep.draws and draws != "independent" else []
            full_name = " ".join(label + suffix).strip() or "sampler"
            entrants.append(Entrant(full_name, decoder, own.max_new_tokens, draws))
    return entrants


def _reweighted(config: dict[str, Any], alpha: float, make: _Maker) -> list[dict[str, Any]]:
    """The last regulariser gets `alpha`, and the others share the rest as they did before."""
    terms = make(config).config["regularizers"]
    written = config.get("regularizers", terms)
    if len(terms) < 2 or len(terms) != len(written):
        raise ConfigError("a sweep over alpha needs two or more regularizers, none with alpha 0")
    *others, last = terms
    scale = (1 - alpha) / sum(term["alpha"] for term in others)
    return [{**term, "alpha": term["alpha"] * scale} for term in others] + [
        {**last, "alpha": alpha}
    ]
