"""The sampler for one sequence."""

from __future__ import annotations

import secrets
import struct
import threading
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Integers, checked_seed, choice, pointer, token_list
from ._batch import run
from ._calls import call, fetch, new_handle
from ._config import Config
from ._decoder import Decoder, as_decoder
from ._draft import DescribedDraft, Draft
from ._find_mask import TokenTest, find_mask
from ._handles import SamplerHandle
from ._input import Input
from ._native import ffi, lib
from ._regularizer import call_with
from ._results import GPU_RESULT

_ROLES = {"prompt": lib.CSX_ROLE_PROMPT, "output": lib.CSX_ROLE_OUTPUT}


class Sampler(SamplerHandle):
    """One sequence: a decoder, a seed, and the accepted tokens, whose number is the step.

    Without a seed it takes a random one. A copy or a pickle is an independent branch, with the
    state of spread draws, Mirostat and adaptive-p.
    """

    def __init__(self, decoder: Decoder | Config, seed: int | None = None) -> None:
        self._decoder = as_decoder(decoder)
        self._callbacks = self._decoder._callbacks
        self._seed = secrets.randbits(64) if seed is None else checked_seed(seed)
        self._tokens = []
        self._handle = new_handle("sampler", lib.csx_sampler_new, self._decoder._handle, self._seed)
        self._lock = threading.Lock()

    @classmethod
    def spread(cls, decoder: Decoder | Config, seed: int, index: int, count: int) -> Self:
        """Member `index` of `count` that share a seed and a prompt, and so repeat each other less.

        Each member alone still follows q. They need not be in one process.
        """
        if not 0 <= index < count:
            raise ValueError(f"a group of {count} has no member {index}")
        member = cls(decoder, checked_seed(seed))
        member._handle = new_handle(
            "sampler",
            lib.csx_sampler_new_spread,
            member._decoder._handle,
            member._seed,
            index,
            count,
        )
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
        source = ffi.from_buffer(saved)
        self._handle = new_handle(
            "sampler", lib.csx_sampler_load, self._decoder._handle, source, len(source)
        )
        # No call reads these back. Saving again gives the format of the library in this package.
        current = self.save()
        self._seed, count = struct.unpack_from("<8xQQ", current)
        self._tokens = list(struct.unpack_from(f"<{count}i", current, len(current) - 4 * count))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._decoder, self._seed), self.save()

    def __setstate__(self, state: bytes | list[int]) -> None:
        if isinstance(state, list):  # From release 1.0, where the tokens were all the state.
            self.accept(state)
        else:
            self._restore(state)

    @property
    def seed(self) -> int:
        return self._seed

    @seed.setter
    def seed(self, seed: int) -> None:
        with self._lock:
            self._seed = checked_seed(seed)
            lib.csx_sampler_set_seed(self._handle, self._seed)

    @property
    def tokens(self) -> list[int]:
        """The accepted tokens."""
        return list(self._tokens)

    def sample(self, logits: Array, *, vocab: int | None = None, mask: Array | None = None) -> int:
        """Chooses the next token from one row, without accepting it."""
        return int(run([self], logits, vocab=vocab, mask=mask, token=True).token[0])

    def next(self, logits: Array, *, vocab: int | None = None, mask: Array | None = None) -> int:
        """Chooses the next token from one row, and accepts it. A row that fails changes nothing."""
        return int(run([self], logits, vocab=vocab, mask=mask, advance=True).token[0])

    def verify(
        self,
        logits: Array,
        draft: Integers | Draft,
        *,
        vocab: int | None = None,
        mask: Array | None = None,
        candidates: Array | None = None,
        candidate_counts: Integers | None = None,
    ) -> tuple[int, int]:
        """Accepts the first drafted tokens that stand, and one more. Returns how many, and that one.

        `logits` has a row for each drafted token and one after them, described as for `run`.
        A token stands if the sampler draws it too, so the text is the one that `next` gives. A
        `Draft` with distributions is verified by rejection, which accepts more and follows the
        same law; a member of a spread group refuses that. A failure changes nothing.
        """
        target = Input(
            logits, vocab=vocab, mask=mask, candidates=candidates, candidate_counts=candidate_counts
        )
        drafted = DescribedDraft(
            draft if isinstance(draft, Draft) else Draft(draft), target.struct.vocab
        )
        accepted, token = ffi.new("size_t *"), ffi.new("int32_t *", -1)
        with self._lock:
            arguments = self._handle, target.struct, drafted.struct, accepted, token
            try:
                call_with(self._callbacks, lib.csx_sampler_verify, *arguments)
            finally:  # Ctrl-C can arrive after the library has moved on.
                if token[0] >= 0:
                    self._tokens += [*drafted.tokens[: accepted[0]].tolist(), token[0]]
        return accepted[0], token[0]

    def find_mask(
        self, logits: Array, test: TokenTest, *, vocab: int | None = None, mask: Array | None = None
    ) -> NDArray[np.uint32]:
        """A packed mask for one row, from testing its best tokens first, and as few as it can.

        It holds only allowed tokens, and gives this sampler, at this step, the q of a full mask.
        `test` takes an array of token ids, and returns a boolean for each. What it raises is
        raised again. Tokens outside `mask` are not tested.
        """
        # On a clone, so that no lock is held while `test` runs.
        with self._lock:
            clone = new_handle("sampler", lib.csx_sampler_clone, self._handle)
        return find_mask(clone, self._callbacks, Input(logits, vocab=vocab, mask=mask), test)

    def accept(self, tokens: int | Integers) -> None:
        """Adds a token, or several such as a prompt: all of them, or none if one is refused.

        After `sample`, a sampler with state accepts only that draw: see `extend`.
        """
        listed = token_list(tokens, "tokens").tolist()
        with self._lock:
            handle = self._handle
            if len(listed) > 1:
                handle = new_handle("sampler", lib.csx_sampler_clone, handle)
            for token in listed:
                call(lib.csx_sampler_accept, handle, token)
            self._handle = handle
            self._tokens += listed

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
            self._tokens.append(record.token)
        return int(record.token)

    def extend(self, tokens: int | Integers, role: Literal["prompt", "output"]) -> None:
        """Adds tokens that it did not draw, all or none, and leaves the state of its draws alone.

        A "prompt" makes them, and all before them, the prompt. An "output" is one that you forced.
        """
        ids, code = token_list(tokens, "tokens"), choice(_ROLES, role, "role")
        with self._lock:
            call(lib.csx_sampler_extend, self._handle, pointer("int32_t *", ids), len(ids), code)
            self._tokens += ids.tolist()

    def reset(self) -> None:
        """Forgets the accepted tokens, and restarts any state. The seed stays."""
        with self._lock:
            lib.csx_sampler_reset(self._handle)
            self._tokens.clear()
