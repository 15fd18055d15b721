"""Turns `sampler`, `decoders` and their sweeps into the named decoders of an experiment."""

import contextlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import PositiveInt, ValidationError

from .. import ConfigError, Decoder
from .._named_regularizers import with_advice
from .._other_tools import MODELS_OWN, Importer
from .._pairing import HOW_TO_READ_ONE
from .._regularizer import Registry
from .custom_terms import Term, imported, stand_in
from .errors import EvalError, suggest
from .experiment import AnyCase, Backend, Draws, Experiment, SecondRow, Section, explain, spelling
from .sweep import Sweep, Variant, reweighted, variants, with_path

# The library's limit on K, and on the size of a group.
MAX_GROUP = 4096

_RULE_KEYS = {
    *("support", "top_n_sigma", "top_h", "top_k", "top_p", "min_p", "typical_p"),
    *("epsilon_cutoff", "eta_cutoff"),
}
# With any of these keys, a temperature of 0 would not always take the best token.
_RANDOM_KEYS = {"dynamic_temperature", "xtc", "mirostat", "adaptive_p"}

_STORED_BESIDE_CONFIG = {
    "max_new_tokens",
    "draws",
    "group_size",
    "second_row",
    "custom_regularizers",
}

_Terms = Mapping[str, Term]


class _OwnKeys(Section):
    """The keys of a decoder that are the experiment's business, not the library's."""

    max_new_tokens: PositiveInt = 512
    draws: Annotated[Draws, AnyCase] = "independent"
    dialect: str | None = None
    settings: Any = None
    second_row: SecondRow | None = None


@dataclass(frozen=True)
class Entrant:
    name: str
    decoder: Decoder
    max_new_tokens: int
    draws: Draws
    group_size: int
    terms: _Terms
    """The custom regularisers that its config names."""
    offered_row: SecondRow | None
    has_samplers_keys: bool = False
    """Whether it matches a stored decoder only with the sampler's keys over its preset's.

    Releases 1.0 and 1.1 combined them in that order.
    """

    @property
    def second_row(self) -> SecondRow | None:
        """The source of its second row, or None if it reads none, as with `guidance: 0`."""
        return self.offered_row if self.decoder.needs(1).second_row else None

    def settings(self) -> dict[str, Any]:
        """What decides its completions."""
        settings = {**_deciding_keys(self.decoder), "max_new_tokens": self.max_new_tokens}
        if self.draws != "independent":
            settings |= {"draws": self.draws, "group_size": self.group_size}
        if self.second_row:
            settings["second_row"] = self.second_row.model_dump(exclude_none=True)
        if self.terms:
            settings["custom_regularizers"] = {n: term.record for n, term in self.terms.items()}
        return settings


def _deciding_keys(decoder: Decoder) -> dict[str, Any]:
    return {key: each for key, each in decoder.config.items() if key not in ("threads", "backend")}


def resolve_again(stored: dict[str, Any]) -> dict[str, Any]:
    """An entrant's stored settings as this release would write them, with any keys added since."""
    own = {key: value for key, value in stored.items() if key in _STORED_BESIDE_CONFIG}
    records = own.get("custom_regularizers", {})
    functions = {name: stand_in(record).function for name, record in records.items()}
    try:
        decoder = Decoder({key: each for key, each in stored.items() if key not in own}, functions)
    # Left as stored, it matches no decoder, and the refusal lists the keys that differ.
    except ConfigError:
        return stored
    return {**_deciding_keys(decoder), **own}


def make_entrants(
    experiment: Experiment,
    backend: Backend = "transformers",
    stored: dict[str, Any] | None = None,
    generates: bool = True,
) -> list[Entrant]:
    """The experiment's decoders in the file's order, but with the baseline first.

    `stored` has the settings of a stored run's decoders, by name. Unless the run `generates`, its
    custom regularisers are taken to be the stored ones, and are not imported.
    """
    maker = _Maker(experiment, backend, stored or {}, imported(experiment) if generates else None)
    entrants = []
    sampler = _spelled(experiment.sampler, "sampler")
    for name, own in (experiment.decoders or {"": {}}).items():
        place = f"decoders.{name}" if experiment.decoders else "sampler"
        own = _spelled(own, place)
        swept = (sampler | own).get("sweep")
        try:
            sweep = Sweep.model_validate({} if swept is None else swept)
        except ValidationError as error:
            raise EvalError(explain(error, place, "sweep")) from error
        try:
            entrants += [maker.entrant(name, sampler, own, each) for each in variants(sweep)]
        except ValidationError as error:
            raise EvalError(explain(error, place)) from error
        except (ValueError, OSError) as error:
            message = with_advice(error, "under custom_regularizers")
            raise EvalError(f"{place}: {message}") from error
    _refuse_what_nothing_uses(experiment, entrants)
    names = [entrant.name for entrant in entrants]
    for name, count in Counter(names).items():
        if count > 1:
            raise EvalError(f'two decoders are named "{name}"')
    baseline = experiment.evaluation.baseline or names[0]
    if baseline not in names:
        raise EvalError(f'unknown evaluation.baseline "{baseline}"; {suggest(baseline, names)}')
    return sorted(entrants, key=lambda entrant: entrant.name != baseline)


def _refuse_what_nothing_uses(experiment: Experiment, entrants: list[Entrant]) -> None:
    for name in experiment.custom_regularizers:
        if not any(name in entrant.terms for entrant in entrants):
            raise EvalError(
                f"custom_regularizers.{name}: no decoder has {{type: custom, name: {name}}} among "
                "its regularizers"
            )
    read = [entrant.second_row for entrant in entrants]
    for entrant in entrants:
        if entrant.offered_row and entrant.offered_row not in read:
            raise EvalError(
                f'"{entrant.name}" has a second_row that no decoder reads: {HOW_TO_READ_ONE}'
            )


class _Maker:
    def __init__(
        self, experiment: Experiment, backend: Backend, stored: dict[str, Any], terms: _Terms | None
    ) -> None:
        self._experiment, self._stored, self._imported = experiment, stored, terms
        self._importer = Importer(experiment.model_name, experiment.engine_options(backend).source)

    def entrant(
        self, name: str, sampler: dict[str, Any], own: dict[str, Any], variant: Variant
    ) -> Entrant:
        name, own = f"{name} {variant.label}".strip() or "sampler", own | variant.keys
        inherited = _left_by_preset(sampler, own.get("preset"))
        entrant = self._entrant(name, inherited | own, variant)
        settings = self._stored.get(name)
        if settings and inherited != sampler and settings != entrant.settings():
            # A run from release 1.0 or 1.1 has the sampler's keys over the preset's. Its
            # completions came from that decoder, so the run keeps it.
            with contextlib.suppress(ValueError):
                if (old := self._entrant(name, sampler | own, variant)).settings() == settings:
                    return replace(old, has_samplers_keys=True)
        return entrant

    def _entrant(self, name: str, config: dict[str, Any], variant: Variant) -> Entrant:
        for path, value in variant.paths.items():
            config = with_path(config, path, value)
        config = {key: each for key, each in config.items() if each is not None and key != "sweep"}
        own = _OwnKeys.model_validate(
            {key: config.pop(key) for key in _OwnKeys.model_fields if key in config}
        )
        terms = self._terms(name)
        if variant.alpha is not None:
            resolved = self._decoder(config, own, terms).config["regularizers"]
            config["regularizers"] = reweighted(config.get("regularizers"), resolved, variant.alpha)
        decoder = self._decoder(config, own, terms)
        if decoder.needs(1).second_row and own.second_row in (None, SecondRow()):
            raise ConfigError(
                "it reads a second row, so it needs `second_row` with a `model_name` or a `prompt`"
            )
        named = {each: terms[each] for each in decoder._regularizers}
        samples = self._experiment.run.num_samples
        return Entrant(name, decoder, own.max_new_tokens, own.draws, samples, named, own.second_row)

    def _terms(self, entrant: str) -> _Terms:
        if self._imported is not None:
            return self._imported
        records = self._stored.get(entrant, {}).get("custom_regularizers", {})
        return {
            name: stand_in({**records.get(name, {}), "function": reference})
            for name, reference in self._experiment.custom_regularizers.items()
        }

    def _decoder(self, config: dict[str, Any], own: _OwnKeys, terms: _Terms) -> Decoder:
        """Beside another tool's settings, a decoder's config is their overrides."""
        registry = Registry({name: term.function for name, term in terms.items()})
        settings = own.settings
        if own.dialect is None and settings is None:
            return Decoder(config, registry)
        if own.dialect is None or not isinstance(settings, str | dict):
            raise ConfigError(
                "another tool's settings need `dialect`, which is transformers, llama.cpp or vllm, "
                f"and `settings`, which is a file, a mapping or `{MODELS_OWN}`"
            )
        if isinstance(settings, str) and settings != MODELS_OWN and "{" not in settings:
            settings = self._experiment.locate(settings)
        return self._importer.decoder(own.dialect, settings, config, registry)


def _left_by_preset(sampler: dict[str, Any], preset: object) -> dict[str, Any]:
    """The sampler's keys, less those that a decoder's own preset replaces."""
    if preset is None:
        return sampler
    defaults, config = Decoder().config, Decoder({"preset": preset}).config
    # No preset sets `solver`, though the default that it resolves to can differ.
    replaced = {key for key in config if config[key] != defaults.get(key)} - {"solver"}
    if "support" in replaced:
        replaced |= _RULE_KEYS
    if config["temperature"] == 0:
        replaced |= _RANDOM_KEYS
        stages = Decoder({"support": sampler.get("support")}).config["support"]
        if any(stage["type"] in ("typical", "xtc") for stage in stages):
            replaced.add("support")
    return {key: value for key, value in sampler.items() if key not in replaced}


def _spelled(config: dict[str, Any], place: str) -> dict[str, Any]:
    spelled = {spelling(key): value for key, value in config.items()}
    if len(spelled) < len(config):
        raise EvalError(f"{place}: a key is repeated in another spelling")
    return spelled
