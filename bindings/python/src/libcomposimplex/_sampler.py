"""The sampler for one sequence."""

from __future__ import annotations

import secrets
import sys
import threading
from contextlib import ExitStack
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ._arrays import (
    Array,
    Integers,
    checked_seed,
    choice,
    is_array,
    logit_rows,
    pointer,
    token_list,
)
from ._batch import run
from ._calls import call, fetch, new_handle
from ._config import Config
from ._decoder import Decoder, as_decoder
from ._draft import DescribedDraft, Draft
from ._find_mask import TokenTest, find_mask
from ._handles import SamplerHandle, hold
from ._input import Input, Masks, Second
from ._native import CData, ffi, lib
from ._regularizer import call_with
from ._results import GPU_RESULT
from ._rows import Logits

_ROLES = {"prompt": lib.CSX_ROLE_PROMPT, "output": lib.CSX_ROLE_OUTPUT}


class Sampler(SamplerHandle):
    """One sequence: a decoder, a seed, its tokens, and the state of spread draws and the like.

    `next` draws a token and adds it, `extend` adds tokens that it did not draw, and `undo` takes
    either back; only its own draws move the state. `sample` only looks, and `accept` then adds that
    draw as `next` would have, or any other token as `extend` would. With state, it refuses that
    other token if it has solved a row at this place, or a copy may have drawn the token there.

    Without a seed it takes a random one. A copy or a pickle goes its own way. A callback
    may read a sampler during a call, and sees it as it was before that call.
    """

    def __init__(self, decoder: Decoder | Config, seed: int | None = None) -> None:
        decoder, seed = as_decoder(decoder), secrets.randbits(64) if seed is None else seed
        self._adopt(decoder, lib.csx_sampler_new, decoder._handle, checked_seed(seed))

    def _adopt(self, decoder: Decoder, constructor: CData, *arguments: object) -> None:
        self._handle = new_handle("sampler", constructor, *arguments)
        self._decoder, self._callbacks, self._lock = decoder, decoder._callbacks, threading.Lock()

    @classmethod
    def spread(cls, decoder: Decoder | Config, seed: int, index: int, count: int) -> Self:
        """Member `index` of `count` that share a seed and a prompt, and so repeat each other less.

        Each member alone still follows q. They need not be in one process.
        """
        if not 0 <= index < count:
            raise ValueError(f"a group of {count} has no member {index}")
        decoder, seed = as_decoder(decoder), checked_seed(seed)
        member = cls(decoder, seed)
        member._adopt(decoder, lib.csx_sampler_new_spread, decoder._handle, seed, index, count)
        return member

    @classmethod
    def spread_group(
        cls, decoder: Decoder | Config, *, count: int, seed: int | None = None
    ) -> list[Self]:
        """All `count` members of a spread group."""
        if count < 1:
            raise ValueError(f"a group needs at least one member, not {count}")
        decoder, seed = as_decoder(decoder), secrets.randbits(64) if seed is None else seed
        return [cls.spread(decoder, seed, index, count) for index in range(count)]

    @classmethod
    def load(cls, decoder: Decoder | Config, saved: bytes) -> Self:
        """Goes on from the bytes that `save` gave, in this or any other binding."""
        sampler = cls(decoder, 0)
        sampler._restore(saved)
        return sampler

    def save(self) -> bytes:
        """All of the sampler but its decoder, as portable bytes."""
        with self._lock:
            return bytes(ffi.buffer(fetch("uint8_t", lib.csx_sampler_save, self._handle)))

    def _restore(self, saved: bytes) -> None:
        decoder, source = self._decoder, ffi.from_buffer(saved)
        self._adopt(decoder, lib.csx_sampler_load, decoder._handle, source, len(source))

    def __copy__(self) -> Self:
        branch = object.__new__(type(self))
        with self._lock:
            vars(branch).update(vars(self))
            branch._adopt(self._decoder, lib.csx_sampler_clone, self._handle)
        return branch

    def __deepcopy__(self, _memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._decoder, self.seed), self.save()

    def __setstate__(self, state: bytes | list[int]) -> None:
        if isinstance(state, list):  # From release 1.0, where the tokens were all the state.
            self.accept(state)
        else:
            self._restore(state)

    @property
    def decoder(self) -> Decoder:
        """Set it to decode with another from here on. The tokens, the seed and the step stay.

        So does what Mirostat or adaptive-p has learnt, if its settings are the same.
        """
        return self._decoder

    @decoder.setter
    def decoder(self, decoder: Decoder | Config) -> None:
        new = as_decoder(decoder)
        with self._lock:
            # Ctrl-C may interrupt the change, and leave the library with either decoder. So both
            # decoders' callbacks are kept alive until it is done.
            self._callbacks = self._callbacks + new._callbacks
            call(lib.csx_sampler_set_decoder, self._handle, new._handle)
            self._decoder, self._callbacks = new, new._callbacks

    @property
    def seed(self) -> int:
        return int(self._read()[0].seed)

    @seed.setter
    def seed(self, seed: int) -> None:
        with self._lock:
            lib.csx_sampler_set_seed(self._handle, checked_seed(seed))

    @property
    def step(self) -> int:
        """The step of the next draw. Each token adds 1. Set it to number the draws your own way."""
        return int(self._read()[0].step)

    @step.setter
    def step(self, step: int) -> None:
        with self._lock:
            lib.csx_sampler_set_step(self._handle, checked_seed(step, "a step"))

    @property
    def length(self) -> int:
        """How many tokens it has."""
        return int(self._read()[0].length)

    @property
    def prompt_length(self) -> int:
        """How many of the first tokens are the prompt."""
        return int(self._read()[0].prompt_length)

    @property
    def tokens(self) -> list[int]:
        """The accepted tokens."""
        return self.latest(sys.maxsize)

    def latest(self, count: int) -> list[int]:
        """The last `count` tokens, or all if it has fewer. It reads no others."""
        return list(self._read(_counted(count))[1].tolist())

    def sample(
        self,
        logits: Array,
        *,
        vocab: int | None = None,
        mask: Array | None = None,
        second: Second | None = None,
    ) -> int:
        """Chooses the next token from one row, without accepting it."""
        return self._draw(logits, vocab, mask, second, advance=False)

    def next(
        self,
        logits: Array,
        *,
        vocab: int | None = None,
        mask: Array | None = None,
        second: Second | None = None,
    ) -> int:
        """Chooses the next token from one row, and accepts it. A row that fails changes nothing."""
        return self._draw(logits, vocab, mask, second, advance=True)

    def _draw(
        self,
        logits: Array,
        vocab: int | None,
        mask: Array | None,
        second: Second | None,
        *,
        advance: bool,
    ) -> int:
        is_plain = mask is None and second is None
        if is_plain and (token := self._try_plain_draw(logits, vocab, advance)) >= 0:
            return token
        given: dict[str, Any] = {"vocab": vocab, "mask": mask, "second": second}
        return int(
            run([self], logits, **given, token=True, log_prob=False, advance=advance).token[0]
        )

    def _try_plain_draw(self, logits: Array, vocab: int | None, advance: bool) -> int:
        """A shortcut for one f32 row, since describing a batch takes about as long as the draw.

        It returns -1, with nothing changed, if it does not apply or the row fails. `run` then draws
        the token or raises the error.
        """
        if not is_array(logits):
            return -1
        row, dtype = logit_rows(logits, writable=False)
        vocab, token = row.shape[1] if vocab is None else vocab, ffi.new("int32_t *", -1)
        draw = lib.csx_sampler_next if advance else lib.csx_sampler_sample
        with self._lock:
            if (
                dtype == lib.CSX_F32
                and len(row) == 1
                and 0 < vocab <= row.size
                and not self._callbacks
            ):
                draw(self._handle, pointer("float *", row), vocab, ffi.NULL, token, ffi.NULL)
        return int(token[0])

    def verify(
        self,
        logits: Logits,
        draft: Integers | Draft,
        *,
        vocab: int | None = None,
        mask: Masks | None = None,
        candidates: Array | None = None,
        candidate_counts: Integers | None = None,
        second: Second | None = None,
    ) -> tuple[int, int]:
        """Accepts the first drafted tokens that stand, and one more. Returns how many, and that one.

        The arguments are those of a `Verification`. For log-probabilities, end tokens, a grammar
        or many sequences, use the function `verify`. A failure changes nothing.
        """
        target = Input(
            logits,
            vocab=vocab,
            mask=mask,
            candidates=candidates,
            candidate_counts=candidate_counts,
            second=second,
        )
        drafted = DescribedDraft(draft, target.struct.vocab)
        accepted, token = ffi.new("size_t *"), ffi.new("int32_t *")
        with ExitStack() as held:
            callbacks = hold([self], held)
            arguments = self._handle, target.struct, drafted.struct, accepted, token
            call_with(callbacks, lib.csx_sampler_verify, *arguments)
        return accepted[0], token[0]

    def find_mask(
        self,
        logits: Array,
        test: TokenTest,
        *,
        vocab: int | None = None,
        mask: Array | None = None,
        second: Second | None = None,
    ) -> NDArray[np.uint32]:
        """A packed mask for one row, from testing its best tokens first, and as few as it can.

        It holds only allowed tokens, and gives this sampler, at this step, the q of a full mask.
        `test` takes an array of token ids, and returns a boolean for each. What it raises is
        raised again. Tokens outside `mask` are not tested.
        """
        # The search runs on a copy of the sampler, so that no lock is held while `test` runs.
        copy, row = self.__copy__(), Input(logits, vocab=vocab, mask=mask, second=second)
        return find_mask(copy._handle, copy._callbacks, row, test)

    def accept(self, tokens: int | Integers) -> None:
        """Adds a token, or several such as a prompt: all of them, or none if one is refused.

        After `sample`, a sampler with state accepts only that draw: see `extend`.
        """
        ids = token_list(tokens, "tokens")
        with self._lock:
            call(lib.csx_sampler_accept_all, self._handle, pointer("int32_t *", ids), len(ids), 0)

    def accept_gpu(self, result: np.void) -> int:
        """Accepts the token in this sampler's row of a GPU plan's results, and returns it.

        A row that failed, or that answers another seed or step, raises and changes nothing.

        Raises:
            HandedBackError: Download the row's logits, and give them to `next`.
        """
        if not isinstance(result, np.void) or result.dtype != GPU_RESULT:
            raise TypeError("result must be one row of the results of a plan without `candidates`")
        record = ffi.new("csx_gpu_result *", result.item())
        with self._lock:
            call(lib.csx_sampler_accept_gpu, self._handle, record)
        return int(record.token)

    def extend(self, tokens: int | Integers, role: Literal["prompt", "output"]) -> None:
        """Adds tokens that it did not draw, all or none, and leaves the state of its draws alone.

        A "prompt" makes them, and all before them, the prompt. An "output" is one that you forced.
        """
        ids, code = token_list(tokens, "tokens"), choice(_ROLES, role, "role")
        with self._lock:
            call(lib.csx_sampler_extend, self._handle, pointer("int32_t *", ids), len(ids), code)

    def undo(self, count: int = 1) -> None:
        """Takes back the last `count` tokens. It is then, bit for bit, what it was before them.

        It refuses to go past a forgotten token or a change of decoder, and then changes nothing.
        """
        with self._lock:
            call(lib.csx_sampler_undo, self._handle, _counted(count))

    def forget(self, start: int, count: int) -> None:
        """Drops `count` tokens from `start` on, as a context shift does. Step and state stay."""
        with self._lock:
            call(lib.csx_sampler_forget, self._handle, _counted(start, "start"), _counted(count))

    def redraw(self) -> None:
        """Takes fresh random numbers for this place and all later ones. They follow from the seed.

        It discards the latest draw. A member of a spread group leaves its place in the group.
        """
        with self._lock:
            lib.csx_sampler_redraw(self._handle)

    def reset(self) -> None:
        """Forgets the accepted tokens, and restarts any state. The seed stays."""
        with self._lock:
            lib.csx_sampler_reset(self._handle)


def _counted(number: int, name: str = "count") -> int:
    if number < 0:
        raise ValueError(f"{name} must be 0 or more, but is {number}")
    return number
