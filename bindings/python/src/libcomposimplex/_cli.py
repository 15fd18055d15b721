"""The `composimplex` command.

A subcommand is a module with `add_arguments(parser)` and `run(arguments) -> int`. It is imported
only when it is used, and the extra of the same name installs what it needs.
"""

import argparse
import importlib
import sys
import traceback
from collections.abc import Sequence

from ._errors import Error, RowError
from ._native import version

# Name: (module, summary).
COMMANDS: dict[str, tuple[str, str]] = {
    "show": ("._show", "Compare decoders' next-token distributions on one prompt."),
    "eval": (".eval.command", "Evaluate decoders on a task."),
    "tune": (".eval.tune.command", "Find the decoder that gets the most right among K samples."),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="composimplex")
    parser.add_argument("--version", action="version", version=version())
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    parsers = {
        name: subparsers.add_parser(name, help=summary, description=summary)
        for name, (_, summary) in COMMANDS.items()
    }
    if not words or words[0] not in COMMANDS:
        # Prints the help, the version or an error, and exits.
        parser.parse_args(words[:1])
    name = words[0]
    try:
        command = importlib.import_module(COMMANDS[name][0], __package__)
        command.add_arguments(parsers[name])
        return int(command.run(parser.parse_args(words)))
    except ModuleNotFoundError as error:
        problem = f"{error}. Install the `{name}` extra of libcomposimplex."
    except (Error, OSError, ValueError) as error:
        if isinstance(error, RowError) and error.__cause__:  # The user's regulariser raised it.
            traceback.print_exception(error.__cause__)
        problem = str(error)
    except KeyboardInterrupt:
        return 130
    print(f"composimplex {name}: {problem}", file=sys.stderr)
    return 1
