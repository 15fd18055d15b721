"""The decoder."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, Integers
from ._batch import run
from ._calls import fetch, new_handle
from ._config import (
    Config,
    GenerationConfig,
    as_settings,
    config_text,
    naming_files,
    only_the_sampler,
)
from ._errors import ConfigError
from ._handles import DecoderHandle
from ._input import Masks, Second
from ._native import CData, c_string, ffi, growable, lib, text
from ._needs import Needs, Selection, read_needs, read_selection
from ._regularizer import Callback, Registry, Regularizer, table_of
from ._rows import Logits
from ._vocabulary import Pieces, Tokenize, described


class Decoder(DecoderHandle):
    """Turns logits into a next-token distribution q. It is immutable: share it between threads.

    Args:
        config: A dict, JSON or YAML text, a preset's name, or a path. A string is a path if it
            ends in .json, .yaml or .yml.
        regularizers: The function for each `{type: custom, name: NAME}` in the config, by name.
            One that the config never names is an error.

    The methods take their arguments as `run` does, and raise `RowError` if a row fails.
    """

    _host_settings = "{}"

    def __init__(
        self, config: Config = "{}", regularizers: Mapping[str, Regularizer] | None = None
    ) -> None:
        self._text = config_text(config)
        self._regularizers = dict(regularizers or {})
        with naming_files(config):
            self._open()
            if self._regularizers:
                self._drop_unnamed(may_be_unnamed=isinstance(regularizers, Registry))

    @classmethod
    def from_settings(
        cls,
        dialect: str,
        settings: Config | GenerationConfig,
        overrides: Config | None = None,
        *,
        pieces: Pieces | None = None,
        tokenize: Tokenize | None = None,
        regularizers: Mapping[str, Regularizer] | None = None,
    ) -> Self:
        """A decoder that gives another tool's distribution. Its `config` shows the translation.

        Args:
            dialect: "transformers", "llama.cpp", "vllm" or "openai".
            settings: That tool's own JSON, as a dict, text or a path; or a `GenerationConfig`.
            overrides: A config of ours, whose keys replace the translation's.
            pieces: Each token's text, which llama.cpp's DRY breakers and biases on text need.
            tokenize: As for `dry_breakers`. Without it, a biased text must be one piece.
            regularizers: The function for each custom term that `overrides` names.
        """
        settings = as_settings(settings)
        ours = ffi.NULL if overrides is None else ffi.new("char[]", config_text(overrides))
        texts = c_string(dialect, "a dialect"), ffi.new("char[]", config_text(settings)), ours
        callbacks = [Callback(*entry) for entry in (regularizers or {}).items()]
        admission, table = growable("csx_admission"), table_of(callbacks)
        admission.dialect, admission.settings, admission.config = texts
        admission.regularizers, admission.regularizer_count = table, len(table)
        admission.flags = lib.CSX_ADMIT_TRUSTED
        vocabulary = nullcontext(ffi.NULL) if pieces is None else described(pieces, tokenize)
        with naming_files(settings, overrides), vocabulary as admission.vocabulary:
            handle = new_handle("decoder", lib.csx_decoder_admit, admission)
        translation = text(fetch("char", lib.csx_decoder_config, handle))
        return cls(translation, regularizers) if regularizers else cls(translation)

    @classmethod
    def _admitted(
        cls, handle: CData, registry: Mapping[str, Regularizer], callbacks: list[Callback]
    ) -> Self:
        """Wraps a handle from `csx_decoder_admit`. `callbacks` has one for each `registry` entry."""
        decoder = cls.__new__(cls)
        decoder._handle, decoder._needs = handle, {}
        decoder._regularizers, decoder._callbacks = dict(registry), callbacks
        # The resolved config includes the host's end tokens, so a pickle of it can be loaded
        # without the `Admission`.
        decoder._text = ffi.string(fetch("char", lib.csx_decoder_config, handle))
        decoder._host_settings = text(fetch("char", lib.csx_decoder_host_settings, handle))
        if registry:
            decoder._drop_unnamed(may_be_unnamed=True)
        return decoder

    def _open(self) -> None:
        self._needs: dict[int, Needs] = {}
        self._callbacks = [Callback(*entry) for entry in self._regularizers.items()]
        table = table_of(self._callbacks)
        self._handle = new_handle(
            "decoder", lib.csx_decoder_new_custom, self._text, table, len(table)
        )

    def _drop_unnamed(self, *, may_be_unnamed: bool) -> None:
        named = [term["name"] for term in self.config["regularizers"] if term["type"] == "custom"]
        if not may_be_unnamed and (unnamed := [n for n in self._regularizers if n not in named]):
            raise ConfigError(
                f"the config never names the regulariser {unnamed[0]!r}, so it would have no "
                f"effect: add {{type: custom, name: {json.dumps(unnamed[0])}}} to its regularizers"
            )
        self._callbacks = [c for n, c in zip(self._regularizers, self._callbacks) if n in named]
        self._regularizers = {n: each for n, each in self._regularizers.items() if n in named}

    def __getstate__(self) -> dict[str, Any]:
        state = {"config": self._text, "regularizers": self._regularizers}
        return state | {"host_settings": self._host_settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._text, self._regularizers = state["config"], state["regularizers"]
        self._host_settings = state.get("host_settings", "{}")
        try:
            self._open()
        except ConfigError as refusal:
            # Releases up to 1.1 ignored a key beside `sampler`. Their pickles load without that
            # key, and so decode as they did.
            if "stands beside sampler" not in str(refusal):
                raise
            self._text = only_the_sampler(self._text)
            self._open()

    def __repr__(self) -> str:
        return f"Decoder({self._text.decode()!r})"

    @property
    def config(self) -> dict[str, Any]:
        """The config with every default filled in. It loads again."""
        return dict(json.loads(text(fetch("char", lib.csx_decoder_config, self._handle))))

    @property
    def host_settings(self) -> dict[str, Any]:
        """The request's values for the `host_keys` of its `Admission`, if it had any."""
        return dict(json.loads(self._host_settings))

    def needs(self, vocab: int) -> Needs:
        """What a host must supply for rows of `vocab` tokens, and what they cost."""
        if vocab not in self._needs:
            self._needs[vocab] = read_needs(self._handle, vocab)
        return self._needs[vocab]

    def selection(self, vocab: int, history_length: int = 0, *, metrics: bool = False) -> Selection:
        """Which tokens of a row to fetch from a device, after at most `history_length` tokens.

        For a row with a `bias` of its own, add those tokens, and as many more of the best.
        """
        return read_selection(self._handle, vocab, history_length, metrics)

    @functools.cached_property
    def named_tokens(self) -> NDArray[np.int32]:
        """The ascending ids whose logits the config may change, whatever the history holds."""
        tokens = fetch("int32_t", lib.csx_decoder_named_tokens, self._handle)
        return np.frombuffer(bytes(ffi.buffer(tokens)), np.int32)

    def solve(
        self,
        logits: Logits,
        *,
        vocab: int | None = None,
        mask: Masks | None = None,
        second: Second | None = None,
        history: Integers | Sequence[Integers] | None = None,
        prompt_length: int | Integers | None = None,
        step: int | Integers | None = None,
        out: Logits | None = None,
    ) -> None:
        """Overwrites each row, or that of `out` if it is given, with ln q: -inf where q is 0."""
        run(
            self,
            logits,
            vocab=vocab,
            mask=mask,
            second=second,
            history=history,
            prompt_length=prompt_length,
            step=step,
            overwrite="log_prob",
            out=out,
        )

    @overload
    def sample(
        self,
        logits: Logits,
        seed: int,
        step: int = 0,
        *,
        vocab: int | None = None,
        mask: Masks | None = None,
        second: Second | None = None,
        history: Integers | None = None,
        prompt_length: int | None = None,
    ) -> int: ...

    @overload
    def sample(
        self,
        logits: Logits,
        seed: Integers,
        step: int | Integers = 0,
        *,
        vocab: int | None = None,
        mask: Masks | None = None,
        second: Second | None = None,
        history: Sequence[Integers] | Array | None = None,
        prompt_length: int | Integers | None = None,
    ) -> NDArray[np.int32]: ...

    def sample(
        self,
        logits: Logits,
        seed: int | Integers,
        step: int | Integers = 0,
        *,
        vocab: int | None = None,
        mask: Masks | None = None,
        second: Second | None = None,
        history: Integers | Sequence[Integers] | None = None,
        prompt_length: int | Integers | None = None,
    ) -> int | NDArray[np.int32]:
        """Chooses a token for each row, and only reads the logits.

        One seed gives one token, and a seed for each row gives an array. A token depends only on
        its row, seed and step, so add 1 to `step` for each new token of a sequence.
        """
        tokens = run(
            self,
            logits,
            vocab=vocab,
            mask=mask,
            second=second,
            history=history,
            prompt_length=prompt_length,
            seed=seed,
            step=step,
            token=True,
            log_prob=False,
        ).token
        return int(tokens[0]) if isinstance(seed, int | np.integer) else tokens.copy()


def as_decoder(decoder: Decoder | Config) -> Decoder:
    return decoder if isinstance(decoder, Decoder) else Decoder(decoder)
