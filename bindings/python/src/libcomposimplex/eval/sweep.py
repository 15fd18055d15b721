"""Turns a decoder's `sweep` into one variant for each combination of its values."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator

from .. import ConfigError, Decoder
from .experiment import AnyCase, Draws, Section, spelling


class Sweep(Section):
    """Other keys are a decoder's, or paths into them, such as `optimizer.lr`."""

    model_config = ConfigDict(extra="allow")

    lambdas: list[Annotated[float, Field(ge=0)]] | None = Field(
        default=None, alias="lambda", min_length=1
    )
    alpha: list[Annotated[float, Field(ge=0, le=1)]] | None = Field(default=None, min_length=1)
    draws: list[Annotated[Draws, AnyCase]] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _each_has_a_list(self) -> "Sweep":
        for key, values in (self.model_extra or {}).items():
            if key.partition(".")[0] == "sweep":
                raise ValueError("a sweep cannot hold another")
            if not isinstance(values, list) or not values:
                raise ValueError(f'"{key}" needs a list of values to try, but is {values!r:.60}')
        return self


@dataclass(frozen=True)
class Variant:
    label: str
    """What it adds to the decoder's name."""
    keys: dict[str, Any]
    """The swept keys, which count as the decoder's own."""
    paths: dict[str, Any]
    alpha: float | None


def variants(sweep: Sweep) -> Iterator[Variant]:
    # These three come last and in this order, because a stored run knows its decoders by name.
    last = {"lambda": sweep.lambdas, "alpha": sweep.alpha, "draws": sweep.draws}
    axes = {**(sweep.model_extra or {}), **{key: each for key, each in last.items() if each}}
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values, strict=True))
        label = " ".join(filter(None, itertools.starmap(_label, chosen.items())))
        alpha = chosen.pop("alpha", None)
        paths = {key: chosen.pop(key) for key in axes if "." in key}
        yield Variant(label, chosen, paths, alpha)


def _label(key: str, value: Any) -> str:
    if key == "draws":
        return "" if value == "independent" else str(value)
    if isinstance(value, float):
        return f"{key}={value:g}"
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
    return key + "=" + (value if isinstance(value, str) else text.replace('"', ""))


def with_path(config: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """A copy of the config with one nested value replaced."""
    key, *rest = path.split(".")
    if key == "regularizers" and config.get(key) is None and config.get("preset"):
        preset = Decoder({"preset": config["preset"], "K": config.get("k")})
        config = {**config, key: preset.config[key]}
    elif key == "support" and config.get(key) is None:
        raise ConfigError(f"a sweep over {path} needs the decoder to give its `support`")
    return {**config, key: _replaced(config.get(key), rest, value, key)}


def _replaced(inside: Any, steps: list[str], value: Any, place: str) -> Any:
    if not steps:
        return value
    step, *rest = steps
    deeper = f"{place}.{step}"
    if isinstance(inside, list):
        if step not in map(str, range(len(inside))):
            raise ConfigError(f"cannot sweep {deeper}: {place} has {len(inside)} items, from 0")
        at = int(step)
        return [*inside[:at], _replaced(inside[at], rest, value, deeper), *inside[at + 1 :]]
    if isinstance(inside, str):  # A bare name stands for a mapping, as in any config.
        inside = {"name" if place == "optimizer" else "type": inside}
    if not isinstance(inside, dict | None):
        raise ConfigError(f"cannot sweep {deeper}: write {place} as a mapping, not as {inside}")
    inside = inside or {}
    written = next((key for key in inside if spelling(key) == step), step)
    return {**inside, written: _replaced(inside.get(written), rest, value, deeper)}


def reweighted(written: Any, resolved: list[dict[str, Any]], alpha: float) -> list[dict[str, Any]]:
    """The last regulariser gets `alpha`, and the others share the rest as they did before."""
    if len(resolved) < 2 or (written is not None and len(written) != len(resolved)):
        raise ConfigError("a sweep over alpha needs two or more regularizers, none with alpha 0")
    *others, last = resolved
    scale = (1 - alpha) / sum(term["alpha"] for term in others)
    return [{**term, "alpha": term["alpha"] * scale} for term in others] + [
        {**last, "alpha": alpha}
    ]
