"""Turns `sampler`, `decoders` and their sweeps into the named decoders of an experiment."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field, PositiveInt, ValidationError

from .. import ConfigError, Decoder
from .._other_tools import MODELS_OWN, Importer
from .errors import EvalError, suggest
from .experiment import AnyCase, Backend, Draws, Experiment, Section, explain, spelling

# The library's limit on K, and on the size of a group.
MAX_GROUP = 4096

_RULE_KEYS = {
    *("support", "top_n_sigma", "top_h", "top_k", "top_p", "min_p", "typical_p"),
    *("epsilon_cutoff", "eta_cutoff"),
}
# With any of these, a temperature of 0 would not take the best token.
_RANDOM_KEYS = {"dynamic_temperature", "xtc", "mirostat", "adaptive_p"}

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
    has_samplers_keys: bool = False
    """Whether it is as releases 1.0 and 1.1 made it, with the sampler's keys over its preset's."""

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


def make_entrants(
    experiment: Experiment, backend: Backend = "transformers", stored: dict[str, Any] | None = None
) -> list[Entrant]:
    """In the file's order, but with the baseline first.

    `stored` has the settings, by name, of the decoders of an evaluation to go on with.
    """
    entrants = []
    importer = Importer(experiment.model_name, experiment.engine_options(backend).source)
    sampler = _spelled(experiment.sampler, "sampler")
    for name, own in (experiment.decoders or {"": {}}).items():
        place = f"decoders.{name}" if experiment.decoders else "sampler"
        own = _spelled(own, place)
        make = functools.partial(_entrants_of, experiment, importer, name)
        try:
            inherited = _left_by_preset(sampler, own.get("preset"))
            made = make(inherited | own)
        except ValidationError as error:
            raise EvalError(explain(error, place)) from error
        except (ValueError, OSError) as error:
            raise EvalError(f"{place}: {error}") from error
        if stored and inherited != sampler and not _are_stored(made, stored):
            # Stored completions belong to the decoder that drew them.
            with contextlib.suppress(ValueError):
                if _are_stored(old := make(sampler | own), stored):
                    made = [replace(each, has_samplers_keys=True) for each in old]
        entrants += made
    names = [entrant.name for entrant in entrants]
    for name in names:
        if names.count(name) > 1:
            raise EvalError(f'two decoders are named "{name}"')
    baseline = experiment.evaluation.baseline or names[0]
    if baseline not in names:
        raise EvalError(f'unknown evaluation.baseline "{baseline}"; {suggest(baseline, names)}')
    return sorted(entrants, key=lambda entrant: entrant.name != baseline)


def _left_by_preset(sampler: dict[str, Any], preset: object) -> dict[str, Any]:
    """The sampler's keys, less those that a decoder's own preset replaces."""
    if preset is None:
        return sampler
    defaults, config = Decoder().config, Decoder({"preset": preset}).config
    # A preset names no solver, though the one that it resolves to differs.
    replaced = {key for key in config if config[key] != defaults.get(key)} - {"solver"}
    if "support" in replaced:
        replaced |= _RULE_KEYS
    if config["temperature"] == 0:
        replaced |= _RANDOM_KEYS
        stages = Decoder({"support": sampler.get("support")}).config["support"]
        if any(stage["type"] in ("typical", "xtc") for stage in stages):
            replaced.add("support")
    return {key: value for key, value in sampler.items() if key not in replaced}


def _entrants_of(
    experiment: Experiment, importer: Importer, name: str, config: dict[str, Any]
) -> list[Entrant]:
    config = {key: value for key, value in config.items() if value is not None}
    own = {key: config.pop(key) for key in _OwnKeys.model_fields if key in config}
    keys = _OwnKeys.model_validate(own)
    return _expand(name, config, keys, _maker(experiment, importer, keys))


def _are_stored(entrants: list[Entrant], stored: dict[str, Any]) -> bool:
    return all(entrant.settings() == stored.get(entrant.name) for entrant in entrants)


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
