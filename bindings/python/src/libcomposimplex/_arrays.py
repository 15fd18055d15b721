"""Checks arguments, and views NumPy arrays and torch tensors. torch is never imported here."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._native import CData, ffi, lib

if TYPE_CHECKING:
    import torch

Array: TypeAlias = "NDArray[Any] | torch.Tensor"
Integers: TypeAlias = "Sequence[int] | Array"

_T = TypeVar("_T")
_DTYPES = {np.dtype(np.float32): lib.CSX_F32, np.dtype(np.float16): lib.CSX_F16}


def is_tensor(value: object) -> TypeGuard[torch.Tensor]:
    module = sys.modules.get("torch")
    return module is not None and isinstance(value, module.Tensor)


def is_array(value: object) -> TypeGuard[Array]:
    return isinstance(value, np.ndarray) or is_tensor(value)


def pointer(c_type: str, array: NDArray[Any]) -> CData:
    """The array's address. The caller keeps the array alive."""
    # `from_buffer` is several times quicker than `ctypes`, but takes only contiguous arrays of
    # NumPy's own types.
    if array.flags.c_contiguous and array.dtype.isbuiltin != 2:
        return ffi.cast(c_type, ffi.from_buffer(array))
    return ffi.cast(c_type, array.ctypes.data)


def logit_rows(logits: Array, *, writable: bool) -> tuple[NDArray[Any], int]:
    """A 2-D view of the logits' own memory, and its `CSX_` type. It never copies."""
    if is_tensor(logits):
        array, dtype = _tensor_view(logits, writable)
    elif isinstance(logits, np.ndarray):
        # NumPy has no bfloat16 of its own, but ml_dtypes gives it one.
        array, dtype = logits, _DTYPES.get(logits.dtype)
        if dtype is None and logits.dtype.name == "bfloat16":
            dtype = lib.CSX_BF16
    else:
        raise TypeError(f"logits must be a NumPy array or a tensor, not {type(logits).__name__}")
    if dtype is None:
        raise TypeError(f"logits must be float32, float16 or bfloat16, not {logits.dtype}")
    if array.ndim not in (1, 2):
        raise ValueError(f"logits must have the shape (vocab,) or (rows, vocab), not {array.shape}")
    if writable and not array.flags.writeable:
        raise ValueError("the array is read-only, so it cannot be overwritten")
    rows = array[np.newaxis] if array.ndim == 1 else array
    _check_strides(rows)
    return rows, dtype


def _tensor_view(tensor: torch.Tensor, writable: bool) -> tuple[NDArray[Any], int | None]:
    torch = sys.modules["torch"]
    if not tensor.is_cpu:
        raise ValueError(f"logits must be on the CPU, but are on {tensor.device}")
    if tensor.requires_grad:
        if writable:
            raise ValueError(
                "a tensor that requires grad cannot be overwritten: use `.detach().clone()`"
            )
        tensor = tensor.detach()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy(), lib.CSX_BF16
    array = tensor.numpy()
    return array, _DTYPES.get(array.dtype)


def mark_overwritten(rows: Array | Sequence[Array]) -> None:
    """Tells autograd, so that a `backward` that needs the old values raises."""
    for array in rows if isinstance(rows, Sequence) else [rows]:
        if is_tensor(array) and not array.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(array)


def _check_strides(rows: NDArray[Any]) -> None:
    (count, width), (between_rows, between_entries) = rows.shape, rows.strides
    if rows.size and (
        not rows.flags.aligned
        or (width > 1 and between_entries != rows.itemsize)
        or (count > 1 and between_rows < width * rows.itemsize)
    ):
        raise ValueError(
            "each row of logits must be contiguous, aligned and after the one before, but the "
            f"strides are {rows.strides} bytes for the shape {rows.shape}: pass a contiguous copy"
        )


def as_numpy(values: object) -> NDArray[Any]:
    """Converts a small argument, which may be on any device. Unlike logits, it may be copied."""
    return values.numpy(force=True) if is_tensor(values) else np.asarray(values)


def integers(values: object, dtype: type[np.integer[Any]], name: str) -> NDArray[Any]:
    """A contiguous array of `dtype`. A value that would wrap or round is an error."""
    if type(values) is int and 0 <= values < 2**31:  # The usual seed or step fits every type.
        return np.array(values, dtype)
    array = as_numpy(values)
    if array.dtype == dtype or array.size == 0:
        return np.asarray(array, dtype, order="C")
    if array.dtype.kind not in "iu":
        # NumPy takes a list for floats if it has integers on both sides of 2^63.
        try:
            exact = np.asarray(values, object)
            array = np.array([operator.index(v) for v in exact.flat], object).reshape(exact.shape)
        except TypeError:
            raise TypeError(f"{name} must be integers, not {array.dtype}") from None
    limits = np.iinfo(dtype)
    if int(array.min()) < limits.min or int(array.max()) > limits.max:
        raise ValueError(f"{name} must be from {limits.min} to {limits.max}")
    return array.astype(dtype, order="C")


def token_list(values: object, name: str) -> NDArray[np.int32]:
    """A 1-D array of token ids. A single id becomes a list of one."""
    tokens = np.atleast_1d(integers(values, np.int32, name))
    if tokens.ndim != 1:
        raise ValueError(f"{name} must be a list of token ids, but has the shape {tokens.shape}")
    return tokens


def checked_seed(seed: int, name: str = "a seed") -> int:
    if not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"{name} must be from 0 to 2^64 - 1, but is {seed}")
    return int(seed)


def choice(choices: dict[str, _T], name: str, argument: str) -> _T:
    if name not in choices:
        raise ValueError(f"{argument} must be one of {', '.join(choices)}, but is {name!r}")
    return choices[name]
