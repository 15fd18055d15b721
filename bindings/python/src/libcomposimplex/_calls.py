"""Calls that can fail, with their failures as exceptions."""

from collections.abc import Callable

from ._errors import ConfigError, Error, HandedBackError, SnapshotError, Status
from ._native import CData, ffi, lib, text


def call(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function whose last argument is a `csx_error`, and raises its failure."""
    error = ffi.new("csx_error *")
    status = function(*arguments, error)
    if status == Status.INVALID_CONFIG:
        raise ConfigError(text(error.message))
    if status == Status.SNAPSHOT_DIFFERS:
        raise SnapshotError(text(error.message))
    if status == Status.HANDED_BACK:
        raise HandedBackError(text(error.message))
    if status != Status.OK:
        raise Error(text(error.message), Status(status))


def new_handle(kind: str, constructor: Callable[..., int], *arguments: object) -> CData:
    """Makes a `csx_<kind>` that is freed when it is collected."""
    out = ffi.new(f"csx_{kind} **")
    call(constructor, *arguments, out)
    return ffi.gc(out[0], getattr(lib, f"csx_{kind}_free"))


def fetch(c_type: str, function: Callable[..., int], *arguments: object) -> CData:
    """Calls a function that fills a buffer: once for the size, and again for the contents."""
    size = ffi.new("size_t *")
    call(function, *arguments, ffi.NULL, 0, size)
    buffer = ffi.new(f"{c_type}[]", size[0])
    call(function, *arguments, buffer, len(buffer), size)
    return buffer


def gpu_adapter() -> str:
    """Starts the GPU backend and names its adapter. Without one, raises `Error` with the reason."""
    name = ffi.new("char **")
    call(lib.csx_gpu_adapter, name)
    return text(name[0])
