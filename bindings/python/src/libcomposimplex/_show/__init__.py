"""`composimplex show`: several decoders' next-token distributions, side by side."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from .._decoder import Decoder
from .._errors import ConfigError
from .._other_tools import MODELS_OWN, Importer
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
    add("--model", required=True, metavar="NAME", help="a causal model on the Hub or in a folder")
    add("--prompt", required=True, metavar="TEXT")
    add("--chat", action="store_true", help="send the prompt as a user's message")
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
    decoders = [(label(config), _decoder(config)) for config in arguments.configs]
    decoders += _imported(arguments)
    if arguments.plot:
        from . import plot

        plot.check_destination(arguments.plot)

    from .model import NextToken

    next_token = NextToken(
        arguments.model, arguments.prompt, arguments.chat, arguments.device, arguments.dtype
    )
    comparison = compare(
        decoders, next_token.logits, next_token.prompt, next_token.text, arguments.top
    )
    print(table(comparison))
    if arguments.plot:
        plot.draw(comparison, arguments.model, arguments.prompt).savefig(arguments.plot, dpi=130)
    return 0


def _imported(arguments: argparse.Namespace) -> Iterator[tuple[str, Decoder]]:
    importer = Importer(arguments.model)
    for dialect, settings in arguments.imports:
        name = "model's settings" if settings == MODELS_OWN else label(settings)
        for overrides in (None, *arguments.overrides):
            full_name = f"{name} + {label(overrides)}" if overrides else name
            try:
                yield full_name, importer.decoder(dialect, settings, overrides)
            except ConfigError as error:
                raise ConfigError(f"{full_name}: {error}") from None


def _decoder(config: str) -> Decoder:
    try:
        return Decoder(config)
    except ConfigError as error:
        if str(error).startswith(f"{Path(config)}: "):
            raise
        raise ConfigError(f"{label(config)}: {error}") from None
