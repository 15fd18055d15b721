"""Turns `sampler`, `decoders` and their sweeps into the named decoders of an experiment."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import PositiveInt, ValidationError

from .. import ConfigError, Decoder
from .._other_tools import MODELS_OWN, Importer
from .errors import EvalError, suggest
from .experiment import AnyCase, Backend, Draws, Experiment, Section, explain, spelling
from .sweep import Sweep, Variant, reweighted, variants, with_path

# The library's limit on K, and on the size of a group.
MAX_GROUP = 4096

_RULE_KEYS = {
    *("support", "top_n_sigma", "top_h", "top_k", "top_p", "min_p", "typical_p"),
    *("epsilon_cutoff", "eta_cutoff"),
}
# With any of these, a temperature of 0 would not take the best token.
_RANDOM_KEYS = {"dynamic_temperature", "xtc", "mirostat", "adaptive_p"}

_STORED_BESIDE_CONFIG = {"max_new_tokens", "draws", "group_size"}

_Maker = Callable[[dict[str, Any]], Decoder]


class _OwnKeys(Section):
    """The keys of a decoder that are the experiment's business, not the library's."""

    max_new_tokens: PositiveInt = 512
    draws: Annotated[Draws, AnyCase] = "independent"
    dialect: str | None = None
    settings: Any = None


@dataclass(frozen=True)
class Entrant:
    name: str
    decoder: Decoder
    max_new_tokens: int
    draws: Draws
    group_size: int
    has_samplers_keys: bool = False
    """Whether it is as releases 1.0 and 1.1 made it, with the sampler's keys over its preset's."""

    def settings(self) -> dict[str, Any]:
        """What decides its completions."""
        settings = {**_deciding_keys(self.decoder), "max_new_tokens": self.max_new_tokens}
        if self.draws != "independent":
            settings |= {"draws": self.draws, "group_size": self.group_size}
        return settings


def _deciding_keys(decoder: Decoder) -> dict[str, Any]:
    return {key: each for key, each in decoder.config.items() if key not in ("threads", "backend")}


def resolve_again(stored: dict[str, Any]) -> dict[str, Any]:
    """An entrant's stored settings as this release would write them, with any keys added since."""
    own = {key: value for key, value in stored.items() if key in _STORED_BESIDE_CONFIG}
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
        make = functools.partial(_entrant, experiment, importer, name)
        swept = (sampler | own).get("sweep")
        try:
            sweep = Sweep.model_validate({} if swept is None else swept)
        except ValidationError as error:
            raise EvalError(explain(error, place, "sweep")) from error
        try:
            entrants += [_as_stored(make, sampler, own, each, stored) for each in variants(sweep)]
        except ValidationError as error:
            raise EvalError(explain(error, place)) from error
        except (ValueError, OSError) as error:
            raise EvalError(f"{place}: {error}") from error
    names = [entrant.name for entrant in entrants]
    for name, count in Counter(names).items():
        if count > 1:
            raise EvalError(f'two decoders are named "{name}"')
    baseline = experiment.evaluation.baseline or names[0]
    if baseline not in names:
        raise EvalError(f'unknown evaluation.baseline "{baseline}"; {suggest(baseline, names)}')
    return sorted(entrants, key=lambda entrant: entrant.name != baseline)


def _as_stored(
    make: Callable[[dict[str, Any], Variant], Entrant],
    sampler: dict[str, Any],
    own: dict[str, Any],
    variant: Variant,
    stored: dict[str, Any] | None,
) -> Entrant:
    """Stored completions belong to the decoder that drew them, even by an earlier release's rule."""
    own = own | variant.keys
    inherited = _left_by_preset(sampler, own.get("preset"))
    entrant = make(inherited | own, variant)
    settings = (stored or {}).get(entrant.name)
    if settings and inherited != sampler and settings != entrant.settings():
        with contextlib.suppress(ValueError):
            if (old := make(sampler | own, variant)).settings() == settings:
                return replace(old, has_samplers_keys=True)
    return entrant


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


def _entrant(
    experiment: Experiment, importer: Importer, name: str, config: dict[str, Any], variant: Variant
) -> Entrant:
    for path, value in variant.paths.items():
        config = with_path(config, path, value)
    config = {key: value for key, value in config.items() if value is not None and key != "sweep"}
    own = _OwnKeys.model_validate(
        {key: config.pop(key) for key in _OwnKeys.model_fields if key in config}
    )
    make = _maker(experiment, importer, own)
    if variant.alpha is not None:
        resolved = make(config).config["regularizers"]
        config["regularizers"] = reweighted(config.get("regularizers"), resolved, variant.alpha)
    full_name = f"{name} {variant.label}".strip() or "sampler"
    samples = experiment.run.num_samples
    return Entrant(full_name, make(config), own.max_new_tokens, own.draws, samples)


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
