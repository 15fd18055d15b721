"""Makes decoders from texts that strangers wrote."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeAlias

from ._arrays import Integers, pointer, token_list
from ._calls import new_handle
from ._config import literal_settings, literal_text
from ._decoder import Decoder
from ._errors import ConfigError
from ._native import c_string, ffi, growable, lib
from ._regularizer import Callback, Regularizer, table_of
from ._vocabulary import Pieces, Tokenize, described

Text: TypeAlias = Mapping[str, Any] | str


@dataclass(frozen=True, eq=False)
class Admission:
    """A server's terms for its clients' requests. It never starts a device or reads a file.

    Its methods raise `ConfigError`, with a message for the client, for a request that is invalid
    or too long, sets `backend` or `threads`, asks for too much work, names a token outside the
    vocabulary or leaves no first token. Any other error is not the request's fault.
    """

    vocab: int | None = None
    """The vocabulary size of the rows to be decoded. By default it is the number of `pieces`."""
    _: KW_ONLY
    regularizers: Mapping[str, Regularizer] = field(default_factory=dict)
    """The server's own regularisers. A request can name them, and cannot bring its own."""
    end_tokens: int | Integers = ()
    """The model's end tokens, for a request that has `min_tokens` and names no end tokens."""
    host_keys: Collection[str] = ()
    """Keys that you honour yourself. They come back in `Decoder.host_settings`, and do nothing."""
    pieces: Pieces | None = field(default=None, repr=False)
    """As for `Decoder.from_settings`."""
    tokenize: Tokenize | None = None
    """As for `Decoder.from_settings`."""
    max_work: int | None = None
    """The cap on `Needs.work`, in place of the library's."""
    max_text_bytes: int | None = None
    """The longest config, in place of 64 KiB."""
    max_history: int | None = None
    """The longest history that you will give. A window of -1 is costed at this length."""
    trusted: bool = False
    """Marks the text as your own: it may set `backend` and `threads`, and has no default limits."""

    def __post_init__(self) -> None:
        if isinstance(self.host_keys, str):
            raise TypeError(f"host_keys must be a list of strings, such as {[self.host_keys]}")
        for name in ("vocab", "max_work", "max_text_bytes", "max_history"):
            if (limit := getattr(self, name)) is not None and limit < 1:
                raise ValueError(f"{name} must be 1 or more, but is {limit}")

    def config(self, config: Text) -> Decoder:
        """Admits a config of ours: a dict, JSON or YAML text, or a preset's name."""
        return self._admit(config=literal_text(_checked(config, "a config")))

    def settings(self, dialect: str, settings: Text, overrides: Text | None = None) -> Decoder:
        """Admits another tool's settings, as `Decoder.from_settings` takes them, but for a path."""
        texts = {
            "dialect": literal_text(dialect),
            "settings": literal_settings(_checked(settings, "a request")),
        }
        if overrides is not None:
            texts["config"] = literal_text(_checked(overrides, "a config"))
        return self._admit(**texts)

    def _admit(self, **texts: bytes) -> Decoder:
        terms = growable("csx_admission")
        strings = {name: ffi.new("char[]", text) for name, text in texts.items()}
        for name, string in strings.items():
            setattr(terms, name, string)
        terms.vocab, terms.max_work = self.vocab or 0, self.max_work or 0
        terms.max_text_bytes, terms.max_history = self.max_text_bytes or 0, self.max_history or 0
        terms.flags = lib.CSX_ADMIT_TRUSTED if self.trusted else 0

        callbacks = [Callback(*entry) for entry in self.regularizers.items()]
        table, ends = table_of(callbacks), token_list(self.end_tokens, "end_tokens")
        keys = [c_string(key, "a host key") for key in self.host_keys]
        key_table = ffi.new("char *[]", keys)
        terms.regularizers, terms.regularizer_count = table, len(table)
        terms.end_tokens, terms.end_token_count = pointer("int32_t *", ends), len(ends)
        terms.host_keys, terms.host_key_count = key_table, len(keys)

        # Describing every token is slow, and a config of ours holds no text to look up.
        if self.pieces is not None and "settings" not in texts:
            terms.vocab = self.vocab or len(self.pieces)
        pieces = self.pieces if "settings" in texts else None
        vocabulary = nullcontext(ffi.NULL) if pieces is None else described(pieces, self.tokenize)
        with vocabulary as terms.vocabulary:
            handle = new_handle("decoder", lib.csx_decoder_admit, terms)
        return Decoder._admitted(handle, self.regularizers, callbacks)


def _checked(text: Text, name: str) -> Text:
    """Raises `ConfigError`, not `TypeError`, since a value of the wrong type comes from a client."""
    if not isinstance(text, str | Mapping):
        raise ConfigError(f"{name} is a dict or text, not {type(text).__name__}")
    return text
