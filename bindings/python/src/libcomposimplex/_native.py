"""The loaded C library. cffi releases the GIL around every call."""

from pathlib import Path
from typing import Any, TypeAlias

from . import _built
from ._built import header

# A cffi value.
CData: TypeAlias = Any

ffi: Any = header.ffi
lib: Any = ffi.dlopen(str(Path(__file__).with_name("_built") / _built.LIBRARY))


def text(pointer: CData) -> str:
    return str(ffi.string(pointer), "utf-8", "replace")


def c_string(value: str, name: str) -> CData:
    if "\0" in value:
        raise ValueError(f"{name} cannot hold a NUL, as {value!r} does")
    return ffi.new("char[]", value.encode())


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
