"""The loaded C library. cffi releases the GIL around every call."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from . import _built
from ._built import header
from ._errors import ConfigError, Error, Status

# A cffi value.
CData: TypeAlias = Any

ffi: Any = header.ffi
lib: Any = ffi.dlopen(str(Path(__file__).with_name("_built") / _built.LIBRARY))


def text(pointer: CData) -> str:
    return str(ffi.string(pointer), "utf-8", "replace")


def call(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function whose last argument is a `csx_error`, and raises its failure."""
    error = ffi.new("csx_error *")
    status = function(*arguments, error)
    if status == Status.INVALID_CONFIG:
        raise ConfigError(text(error.message))
    if status != Status.OK:
        raise Error(text(error.message), Status(status))


def new_handle(kind: str, constructor: Callable[..., int], *arguments: object) -> CData:
    """Makes a `csx_<kind>` that is freed when it is collected."""
    out = ffi.new(f"csx_{kind} **")
    call(constructor, *arguments, out)
    return ffi.gc(out[0], getattr(lib, f"csx_{kind}_free"))


def growable(name: str) -> CData:
    """A zeroed struct with its `struct_size` set."""
    struct = ffi.new(f"{name} *")
    struct.struct_size = ffi.sizeof(name)
    return struct


def version() -> str:
    return text(lib.csx_version())


def simd_level() -> str:
    """The instruction set in use: "avx512", "avx2", "neon" or "baseline"."""
    return text(lib.csx_simd_level())


def gpu_adapter() -> str:
    """Starts the GPU backend and names its adapter. Without one, raises `Error` with the reason."""
    name = ffi.new("char **")
    call(lib.csx_gpu_adapter, name)
    return text(name[0])
