"""`composimplex show`: several decoders' next-token distributions, side by side."""

import argparse
from pathlib import Path

from .._decoder import Decoder
from .._errors import ConfigError
from .comparison import compare, label
from .table import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("configs", nargs="+", metavar="CONFIG", help="a preset, a file, or JSON or YAML text")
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
    decoders = [(label(config), _decoder(config)) for config in arguments.configs]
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


def _decoder(config: str) -> Decoder:
    try:
        return Decoder(config)
    except ConfigError as error:
        if str(error).startswith(f"{Path(config)}: "):
            raise
        raise ConfigError(f"{label(config)}: {error}") from None
