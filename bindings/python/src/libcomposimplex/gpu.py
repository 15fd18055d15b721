"""The whole step as shaders and dispatches, for a host to record after its own output layer.

Nothing here opens a device. docs/gpu.md says what a host does with a plan.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from ._arrays import Integers, choice, pointer
from ._calls import call, new_handle
from ._decoder import Decoder
from ._handles import hold
from ._native import CData, ffi, growable, lib, text
from ._results import GPU_RESULT, record_type
from ._sampler import Sampler
from ._settings import Settings

__all__ = ["Buffer", "Dispatch", "Plan", "check_trial", "shader"]

Bytes: TypeAlias = bytes | bytearray | memoryview | NDArray[Any]
Role: TypeAlias = Literal["parameters", "logits", "masks", "results", "scratch"]

_LANGUAGES = {"wgsl": lib.CSX_GPU_WGSL, "spirv": lib.CSX_GPU_SPIRV, "msl": lib.CSX_GPU_MSL}
_DTYPES = {"float32": lib.CSX_F32, "float16": lib.CSX_F16, "bfloat16": lib.CSX_BF16}
_ROLES: dict[int, Role] = {
    lib.CSX_GPU_BUFFER_PARAMETERS: "parameters",
    lib.CSX_GPU_BUFFER_LOGITS: "logits",
    lib.CSX_GPU_BUFFER_MASKS: "masks",
    lib.CSX_GPU_BUFFER_RESULTS: "results",
    lib.CSX_GPU_BUFFER_SCRATCH: "scratch",
}


@overload
def shader(language: Literal["wgsl", "msl"]) -> str: ...


@overload
def shader(language: Literal["spirv"]) -> bytes: ...


def shader(language: str) -> str | bytes:
    """The one module that has every plan's entry points. Compile MSL with fast math off."""
    code, size = ffi.new("void **"), ffi.new("size_t *")
    call(lib.csx_gpu_shader, choice(_LANGUAGES, language, "language"), code, size)
    module = bytes(ffi.buffer(code[0], size[0]))
    return module if language == "spirv" else module.decode()


@dataclass(frozen=True)
class Buffer:
    """A storage buffer that every dispatch binds, in group 0. Every plan has the same bindings."""

    binding: int
    role: Role
    size: int
    """Its least size in bytes, for the most rows and offsets of 0."""
    is_read_only: bool
    """Whether the shaders declare it so."""
    contents: bytes | None = field(repr=False)
    """What to put in it, if it is an input of the trial."""


@dataclass(frozen=True)
class Dispatch:
    """(`groups`, the step's rows, 1) workgroups. It must see the writes of the one before."""

    entry_point: str
    groups: int
    workgroup_size: int


class Plan:
    """The buffers and dispatches that take a batch from logits to tokens on a device of yours.

    It is immutable: share it between threads.

    Args:
        decoders: It serves these, and any other that needs no more than they do.
        rows: The most rows in a step.
        vocab: The true vocabulary.
        dtype: The type of the logits.
        width: The entries in a row, if it ends in padding.
        stride: The entries from the start of one row to the start of the next, if not `width`.
        masks: Every row has a grammar mask on the device, packed into 32-bit words.
        mask_stride: The words from one row's mask to the next, if they are padded.
        history: The most tokens in a row's history. It only makes the parameters' buffer smaller.
        raw_log_prob: Gives each token's log-probability under the raw model too.
        overwrite: Replaces each row that is solved with ln q.
        candidates: Stops at each row's best tokens, for `run` to finish. True lists as many as
            the decoders need, and a number lists at least that many.

    Raises:
        ConfigError: It cannot serve a decoder. The message names the setting.
    """

    buffers: tuple[Buffer, ...]
    dispatches: tuple[Dispatch, ...]
    rows: int
    """The most rows in a step."""
    result_dtype: np.dtype[np.void]
    """One row's result: read the results buffer with `np.frombuffer`.

    Its fields are `status`, `token`, `log_prob`, `raw_log_prob`, `support_size`, `iterations`, and
    two that `Sampler.accept_gpu` reads. With `candidates` they are `status`, `count`,
    `raw_log_total`, `log_total`, and the arrays `ids` and `logits`, which `run` takes as they are.
    """

    def __init__(
        self,
        decoders: Decoder | Sequence[Decoder],
        *,
        rows: int,
        vocab: int,
        dtype: Literal["float32", "float16", "bfloat16"] = "float32",
        width: int | None = None,
        stride: int | None = None,
        masks: bool = False,
        mask_stride: int | None = None,
        history: int | None = None,
        raw_log_prob: bool = False,
        overwrite: bool = False,
        candidates: bool | int = False,
    ) -> None:
        listed = list(decoders) if isinstance(decoders, Sequence) else [decoders]
        if not all(isinstance(decoder, Decoder) for decoder in listed):
            raise TypeError("decoders must be a Decoder, or a list of them")
        options = growable("csx_gpu_options")
        options.rows, options.vocab, options.dtype = rows, vocab, choice(_DTYPES, dtype, "dtype")
        options.width, options.stride = width or 0, stride or 0
        options.mask_stride, options.history = mask_stride or 0, history or 0
        options.candidates = 0 if candidates is True else candidates
        options.flags = (
            (lib.CSX_GPU_MASKS if masks else 0)
            | (lib.CSX_GPU_RAW_LOG_PROB if raw_log_prob else 0)
            | (lib.CSX_GPU_OVERWRITE if overwrite else 0)
            | (lib.CSX_GPU_CANDIDATES if candidates else 0)
        )
        handles = [decoder._handle for decoder in listed]
        self._describe(new_handle("gpu_plan", lib.csx_gpu_plan_new, handles, len(handles), options))

    @classmethod
    def trial(cls) -> Self:
        """A plan whose buffers come with their contents. Run all its rows, then `check_trial`."""
        plan = cls.__new__(cls)
        plan._describe(new_handle("gpu_plan", lib.csx_gpu_plan_new_trial))
        return plan

    def _describe(self, handle: CData) -> None:
        self._handle = handle
        plan = growable("csx_gpu_description")
        call(lib.csx_gpu_plan_describe, handle, plan)
        self.buffers = tuple(_buffer(buffer) for buffer in plan.buffers[0 : plan.buffer_count])
        self.dispatches = tuple(
            Dispatch(text(dispatch.entry_point), dispatch.groups, dispatch.workgroup_size)
            for dispatch in plan.dispatches[0 : plan.dispatch_count]
        )
        self.rows = plan.rows
        self.result_dtype = _candidates_type(plan.candidates) if plan.candidates else GPU_RESULT
        self._capacity = next(buffer.size for buffer in self.buffers if buffer.role == "parameters")

    def write_step(
        self,
        decoders: Decoder | Sequence[Decoder] | Sequence[Sampler],
        *,
        history: Sequence[Integers] | None = None,
        prompt_length: int | Integers | None = None,
        seed: int | Integers | None = None,
        step: int | Integers | None = None,
        logits_offset: int = 0,
        mask_offset: int = 0,
    ) -> bytes:
        """One step's parameters, to upload to the start of their buffer.

        Args:
            decoders: A `Decoder` or a `Sampler` for each of the step's rows, or one `Decoder` for
                all of the plan's. No sampler changes until its `accept_gpu`.
            history, prompt_length, seed, step: As for `run` on a batch.
            logits_offset: The entries from the start of the logits' binding to the first row.
            mask_offset: The words from the start of the masks' binding to the first mask.
        """
        rows = len(decoders) if isinstance(decoders, Sequence) else self.rows
        settings = Settings(decoders, rows, advance=False)
        settings.set_draws(seed, step, given=None)
        if history is not None:
            settings.set_histories(history)
        if prompt_length is not None:
            settings.set_prompt_lengths(prompt_length)
        struct = growable("csx_gpu_step")
        struct.rows, struct.settings = rows, settings.struct
        struct.logits_offset, struct.mask_offset = logits_offset, mask_offset

        room, size = np.empty(self._capacity, np.uint8), ffi.new("size_t *")
        start = pointer("void *", room)
        with ExitStack() as held:
            hold(settings.samplers, held)
            call(lib.csx_gpu_plan_write_step, self._handle, struct, start, len(room), size)
        return room[: size[0]].tobytes()


def check_trial(logits: Bytes, results: Bytes) -> None:
    """Takes those two buffers after the trial has run, and raises `Error` if the driver is wrong."""
    logits_bytes, results_bytes = ffi.from_buffer(logits), ffi.from_buffer(results)
    call(
        lib.csx_gpu_trial_check, logits_bytes, len(logits_bytes), results_bytes, len(results_bytes)
    )


def _buffer(buffer: CData) -> Buffer:
    contents = bytes(ffi.buffer(buffer.contents, buffer.size)) if buffer.contents else None
    role = _ROLES[buffer.role]
    return Buffer(buffer.binding, role, buffer.size, bool(buffer.is_read_only), contents)


def _candidates_type(count: int) -> np.dtype[np.void]:
    lists = [("ids", np.int32, count), ("logits", np.float32, count)]
    return np.dtype([*record_type("csx_gpu_candidates").descr, *lists])
