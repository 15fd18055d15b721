"""Another tool's settings, as the commands take them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._config import Config
from ._decoder import Decoder
from ._regularizer import Registry

MODELS_OWN = "model"
"""In place of a file: the generation config that comes with the model."""


class Importer:
    """Makes decoders from other tools' settings, and loads a model's files only if they need them.

    `source` has the arguments of `from_pretrained` that say which files to load.
    """

    def __init__(self, model: str, source: Mapping[str, Any] | None = None) -> None:
        self._model = model
        self._source = dict(source or {})
        self._vocabulary: dict[str, Any] = {}

    def decoder(
        self, dialect: str, settings: Config, overrides: Config | None, regularizers: Registry
    ) -> Decoder:
        if settings == MODELS_OWN:
            settings = self._generation_config(dialect)
        # Only llama.cpp has settings in text: biases, and the breakers of DRY.
        vocabulary = self._load_vocabulary() if dialect.lower().startswith("llama") else {}
        return Decoder.from_settings(
            dialect, settings, overrides, regularizers=regularizers, **vocabulary
        )

    def _generation_config(self, dialect: str) -> Path:
        if dialect.lower() != "transformers":
            raise ValueError(
                f'a model\'s own settings are in the dialect transformers, not "{dialect}"'
            )
        from transformers.utils import GENERATION_CONFIG_NAME
        from transformers.utils.hub import cached_file

        found = cached_file(
            self._model, GENERATION_CONFIG_NAME, revision=self._source.get("revision")
        )
        if found is None:
            raise ValueError(f"{self._model} has no {GENERATION_CONFIG_NAME}")
        return Path(found)

    def _load_vocabulary(self) -> dict[str, Any]:
        if not self._vocabulary:
            from transformers import AutoTokenizer

            from .transformers import token_pieces

            tokenizer: Any = AutoTokenizer.from_pretrained(self._model, **self._source)

            def tokenize(text: bytes) -> Any:
                return tokenizer.encode(text.decode(errors="replace"), add_special_tokens=False)

            self._vocabulary = {"pieces": token_pieces(tokenizer), "tokenize": tokenize}
        return self._vocabulary
