"""Finds a regulariser that a command's user names as `module:function`."""

import pkgutil
import sys
import traceback
from pathlib import Path

from ._regularizer import Regularizer


def load(reference: str, folder: Path | None = None) -> Regularizer:
    """Imports the function, after putting `folder` at the front of Python's path."""
    module, _, name = reference.partition(":")
    if module.endswith(".py") or not all(map(str.isidentifier, f"{module}.{name}".split("."))):
        raise ValueError(f'"{reference}" is not of the form module:function, such as mine:entmax')
    if folder is not None:
        _look_first_in(folder.resolve(), module.partition(".")[0])
    try:
        function: Regularizer = pkgutil.resolve_name(reference)
    except Exception as error:  # The module is the user's, and may raise anything.
        raise ValueError(f"cannot import {reference}: {_described(error, folder)}") from error
    if not callable(function):
        raise ValueError(f"{reference} is not a function, but {function!r:.60}")  # noqa: TRY004
    return function


def with_advice(error: Exception, where: str) -> str:
    """The error's message. If a custom term lacks its function, it adds `where` to give one."""
    return (
        f"{error}; give it {where}" if "no custom regulariser named" in str(error) else str(error)
    )


def _look_first_in(folder: Path, package: str) -> None:
    if sys.path[:1] != [str(folder)]:
        sys.path.insert(0, str(folder))
    # Python would hand back a module that it already has, and never open the user's file.
    taken = sys.modules.get(package)
    for file in (folder / f"{package}.py", folder / package / "__init__.py"):
        if taken and file.is_file() and getattr(taken, "__file__", None) != str(file):
            raise ValueError(f"{file} has the name of {taken}, which is in use: rename it")


def _described(error: Exception, folder: Path | None) -> str:
    text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    if inside := next((frame for frame in frames if frame.name == "<module>"), None):
        return f"{text} ({inside.filename}, line {inside.lineno})"
    if isinstance(error, ModuleNotFoundError) and folder is not None:
        return f"{error} in {folder.resolve()} or on Python's path"
    return text
