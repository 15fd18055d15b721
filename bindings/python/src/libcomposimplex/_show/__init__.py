"""`composimplex show`: several decoders' next-token distributions, side by side."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from .._decoder import Decoder
from .._errors import ConfigError
from .._named_regularizers import load, with_advice
from .._other_tools import MODELS_OWN, Importer
from .._pairing import HOW_TO_READ_ONE
from .._regularizer import Registry
from .comparison import compare, label
from .table import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("configs", nargs="*", metavar="CONFIG", help="a preset, a file, or JSON or YAML text")
    add(
        "--import",
        dest="imports",
        action="append",
        default=[],
        nargs=2,
        metavar=("DIALECT", "SETTINGS"),
        help="another tool's settings: transformers, llama.cpp or vllm, and then a file, JSON "
        f"text, or `{MODELS_OWN}` for the model's own; may be repeated",
    )
    add(
        "--overrides",
        action="append",
        default=[],
        metavar="CONFIG",
        help="also show each import with these keys replaced; may be repeated",
    )
    add(
        "--regularizer",
        dest="regularizers",
        action="append",
        default=[],
        metavar="NAME=MODULE:FUNCTION",
        help="the function of the custom terms of that name, from this folder or Python's path; "
        "may be repeated",
    )
    add("--model", required=True, metavar="NAME", help="a causal model on the Hub or in a folder")
    add("--prompt", required=True, metavar="TEXT")
    add("--chat", action="store_true", help="send the prompt as a user's message")
    add("--second-model", metavar="NAME", help="for a second row: a model with the same tokens")
    add("--second-prompt", metavar="TEXT", help="for a second row: another prompt")
    add("--top", type=int, default=12, metavar="N", help="tokens to list (default: 12)")
    add("--plot", type=Path, metavar="FILE", help="draw them too, as .png, .svg or .pdf")
    add("--device", default="cpu", help="where the model runs (default: cpu)")
    add("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])


def run(arguments: argparse.Namespace) -> int:
    # Loading torch and the model is slow, so whatever can be refused is refused first.
    if arguments.top < 1:
        raise ValueError(f"--top must be 1 or more, but is {arguments.top}")
    if arguments.overrides and not arguments.imports:
        raise ValueError("--overrides needs an --import to apply to")
    if not arguments.configs and not arguments.imports:
        raise ValueError("give a CONFIG or an --import to show")
    registry = _registry(arguments.regularizers)
    try:
        decoders = [(label(config), _decoder(config, registry)) for config in arguments.configs]
        decoders += _imported(arguments, registry)
    except ConfigError as error:
        raise ConfigError(with_advice(error, "with --regularizer")) from None
    for name in registry:
        if not any(name in decoder._regularizers for _, decoder in decoders):
            raise ValueError(f"--regularizer {name}: no config has {{type: custom, name: {name}}}")
    _check_second_row(arguments, decoders)
    if arguments.plot:
        from . import plot

        plot.check_destination(arguments.plot)

    from .model import NextToken

    next_token = NextToken(arguments)
    rows = next_token.logits, next_token.second
    comparison = compare(decoders, *rows, next_token.prompt, next_token.text, arguments.top)
    print(table(comparison))
    if arguments.plot:
        plot.draw(comparison, arguments.model, arguments.prompt).savefig(arguments.plot, dpi=130)
    return 0


def _registry(entries: list[str]) -> Registry:
    registry = Registry()
    for entry in entries:
        name, _, reference = (part.strip() for part in entry.rpartition("="))
        if not name or name in registry:
            raise ValueError(
                f"--regularizer takes NAME=MODULE:FUNCTION, once for each name, but is {entry}"
            )
        registry[name] = load(reference, Path.cwd())
    return registry


def _check_second_row(arguments: argparse.Namespace, decoders: list[tuple[str, Decoder]]) -> None:
    is_given = arguments.second_model is not None or arguments.second_prompt is not None
    readers = [name for name, decoder in decoders if decoder.needs(1).second_row]
    if readers and not is_given:
        raise ValueError(f"{readers[0]} reads a second row: give --second-model or --second-prompt")
    if is_given and not readers:
        raise ValueError(f"no config reads the second row: {HOW_TO_READ_ONE}")


def _imported(arguments: argparse.Namespace, registry: Registry) -> Iterator[tuple[str, Decoder]]:
    importer = Importer(arguments.model)
    for dialect, settings in arguments.imports:
        name = "model's settings" if settings == MODELS_OWN else label(settings)
        for overrides in (None, *arguments.overrides):
            full_name = f"{name} + {label(overrides)}" if overrides else name
            try:
                yield full_name, importer.decoder(dialect, settings, overrides, registry)
            except ConfigError as error:
                raise ConfigError(f"{full_name}: {error}") from None


def _decoder(config: str, registry: Registry) -> Decoder:
    try:
        return Decoder(config, registry)
    except ConfigError as error:
        if str(error).startswith(f"{Path(config)}: "):
            raise
        raise ConfigError(f"{label(config)}: {error}") from None
