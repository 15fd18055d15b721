"""The text of a tokenizer's tokens."""

import re

from transformers import PreTrainedTokenizerBase
from transformers.convert_slow_tokenizer import bytes_to_unicode

_BYTE_LEVEL = {letter: byte for byte, letter in bytes_to_unicode().items()}


def token_pieces(tokenizer: PreTrainedTokenizerBase) -> list[bytes]:
    """Each token's bytes, by id, for `dry_breakers` and `Decoder.from_settings`."""
    # Decoders drop the space that starts a text, so each token is decoded after another.
    lead = tokenizer.encode("a", add_special_tokens=False)
    ids = range(len(tokenizer))
    alone, *texts = tokenizer.batch_decode(
        [lead, *([*lead, token] for token in ids)], clean_up_tokenization_spaces=False
    )
    return [
        _bytes_of(text[len(alone) :], name or "")
        for text, name in zip(texts, tokenizer.convert_ids_to_tokens(list(ids)), strict=True)
    ]


def _bytes_of(text: str, name: str) -> bytes:
    """A token's bytes. Part of a character decodes as U+FFFD, so the token's name supplies those."""
    if "\ufffd" in text:
        if byte := re.fullmatch(r"<0x(\w\w)>", name):
            return bytes.fromhex(byte[1])
        if set(name) <= _BYTE_LEVEL.keys():
            return bytes(map(_BYTE_LEVEL.__getitem__, name))
    return text.encode()
