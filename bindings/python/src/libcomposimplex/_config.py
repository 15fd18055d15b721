"""Turns what a caller gives as a config into the text that the library parses."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from ._errors import ConfigError

Config: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]
"""A mapping, JSON or YAML text, a preset's name, or the path of a file."""


@runtime_checkable
class GenerationConfig(Protocol):
    """Transformers' class of that name, which is not imported just to be recognised."""

    def to_json_string(self) -> str: ...


def config_path(config: Config) -> Path | None:
    """The file that a config names, if it names one."""
    if isinstance(config, os.PathLike):
        return Path(config)
    # Config text is a preset's name or has a key in it, so this never mistakes it for a path.
    if (
        isinstance(config, str)
        and config.lower().endswith((".json", ".yaml", ".yml"))
        and not any(mark in config for mark in (": ", "\n", "{"))
    ):
        return Path(config)
    return None


@contextmanager
def naming_files(*configs: Config | None) -> Iterator[None]:
    """Adds the names of those that are files to a `ConfigError`."""
    try:
        yield
    except ConfigError as error:
        paths = [str(path) for config in configs if config and (path := config_path(config))]
        if paths:
            raise ConfigError(f"{' with '.join(paths)}: {error}") from None
        raise


def config_text(config: Config) -> bytes:
    """The config as UTF-8, which is read from the file if it names one."""
    if path := config_path(config):
        return _without_nul(path.read_bytes())
    if not isinstance(config, str | Mapping):
        raise TypeError(f"a config is a dict, text, path or preset, not {type(config).__name__}")
    return literal_text(config)


def literal_text(config: Mapping[str, Any] | str) -> bytes:
    """The config as UTF-8. A string is always the config's text, never the name of a file."""
    if isinstance(config, str):
        return _without_nul(config.encode(errors="surrogatepass"))
    try:
        return json.dumps(_plain(config)).encode()
    except (TypeError, RecursionError) as error:
        raise ConfigError(f"the config cannot be written as JSON: {error}") from None


def _without_nul(text: bytes) -> bytes:
    if b"\0" in text:
        raise ConfigError("the config holds a NUL byte; it must be UTF-8 text")
    return text


def as_settings(settings: Config | GenerationConfig) -> Config:
    """Another tool's settings, in a form that `config_text` takes."""
    if isinstance(settings, GenerationConfig):
        return settings.to_json_string()
    if isinstance(settings, str) and not config_path(settings):
        return literal_settings(settings).decode()
    return settings


def literal_settings(settings: Mapping[str, Any] | str) -> bytes:
    """As `literal_text`, for another tool's settings."""
    if isinstance(settings, str):
        # A message may hold half of a character, which only JSON's escapes can spell.
        return _without_nul(settings.encode(errors="backslashreplace"))
    return literal_text(settings)


def _key(key: Any) -> Any:
    """A tuple becomes text, as it does when Transformers saves a `sequence_bias`."""
    return str(tuple(_plain(key))) if isinstance(key, tuple) else _plain(key)


def _plain(value: Any) -> Any:
    """Rewrites NumPy's values and the infinities, which JSON lacks, as the library spells them."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_key(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def only_the_sampler(text: bytes) -> bytes:
    """A config without the siblings of its `sampler` key. One that is not JSON needs PyYAML."""
    try:
        config = json.loads(text)
    except ValueError:
        import yaml

        config = yaml.safe_load(text)
    return config_text({key: config[key] for key in config if str(key).lower() == "sampler"})
