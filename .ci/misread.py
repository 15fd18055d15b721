"""Checks real settings files against their right results: misread.py LIBRARY FOLDER."""

import ctypes
import json
import random
import string
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

LIBRARY, FOLDER = ctypes.CDLL(sys.argv[1]), Path(sys.argv[2])
Size = ctypes.c_size_t


class Vocabulary(ctypes.Structure):
    _fields_ = (
        ("struct_size", Size),
        ("pieces", ctypes.POINTER(ctypes.c_char_p)),
        ("piece_lengths", ctypes.POINTER(Size)),
        ("count", Size),
        ("tokenize", ctypes.c_void_p),
        ("user_data", ctypes.c_void_p),
    )


def call(function: str, *arguments: object) -> None:
    error = ctypes.create_string_buffer(512)
    if getattr(LIBRARY, function)(*arguments, error):
        raise ValueError(error.value.decode())


def imported(dialect: str, name: str, pieces: Sequence[bytes] = ()) -> dict[str, Any]:
    """The resolved config."""
    texts = (ctypes.c_char_p * len(pieces))(*pieces)
    lengths = (Size * len(pieces))(*map(len, pieces))
    vocabulary = Vocabulary(ctypes.sizeof(Vocabulary), texts, lengths, len(pieces))
    decoder, config = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 20)
    settings = dialect.encode(), (FOLDER / name).read_bytes(), None
    given = ctypes.byref(vocabulary) if pieces else None
    call("csx_decoder_import_with_vocabulary", *settings, given, ctypes.byref(decoder))
    call("csx_decoder_config", decoder, config, Size(len(config)), ctypes.byref(Size()))
    return dict(json.loads(config.value))


def check_loads(name: str, temperature: float, **rules: float) -> dict[str, Any]:
    config = imported("llama.cpp", name)
    found = {rule.pop("type"): next(iter(rule.values())) for rule in config["support"]}
    assert {rule: round(value, 6) for rule, value in found.items()} == rules, (name, found)
    assert round(config["temperature"], 6) == temperature, (name, config)
    return config


def check_refused(dialect: str, name: str, cause: str) -> None:
    try:
        imported(dialect, name)
    except ValueError as error:
        assert cause in str(error), (name, error)
    else:
        raise AssertionError(f"{name} was not refused")


def breakers_of(token: int, pieces: list[bytes], texts: list[bytes]) -> list[list[int]]:
    """The breakers that a token starts. The first pieces are the bytes, which spell every tail."""
    piece, breakers = pieces[token], []
    for text in texts:
        starts = [end for end in range(1, len(text)) if piece.endswith(text[:end])]
        tails = [b""] if text in piece else [text[end:] for end in starts]
        breakers += [[token, *tail[:20]] for tail in tails]
    return breakers


def next_token(decoder: ctypes.c_void_p, history: list[int], row: ctypes.Array[Any]) -> int:
    sampler, token = ctypes.c_void_p(), ctypes.c_int32()
    call("csx_sampler_new", decoder, ctypes.c_uint64(0), ctypes.byref(sampler))
    for earlier in history:
        call("csx_sampler_accept", sampler, earlier)
    call("csx_sampler_next", sampler, row, Size(len(row)), None, ctypes.byref(token))
    return token.value


def check_dry(name: str) -> None:
    """Compares the penalty on a repeat with llama.cpp's rule for it, on a made-up vocabulary."""
    draw, texts = random.Random(0), json.loads((FOLDER / name).read_text())["dry_sequence_breakers"]
    texts = [text.encode() for text in texts]
    # No text has a #, so none of these words is the longest piece of a tail.
    words = ["#" + "".join(draw.choices(string.ascii_letters, k=4)) for _ in range(262_144 - 256)]
    pieces = [bytes([byte]) for byte in range(256)] + [word.encode() for word in words]
    config = imported("llama.cpp", name, pieces) | {"temperature": 0, "support": []}
    decoder = ctypes.c_void_p()
    call("csx_decoder_new", json.dumps(config).encode(), ctypes.byref(decoder))
    row = (ctypes.c_float * len(pieces))()
    plain, repeated, lengths = ord("1"), ord("2"), set()
    for _ in range(200):
        head = draw.randrange(256, len(pieces))
        run = draw.choice([*breakers_of(head, pieces, texts), [head, ord("3")]]) + [ord("4")] * 3
        # The repeat counts from the end of the longest breaker among those that start last.
        length = len(run)
        for start, token in enumerate(run):
            found = [b for b in breakers_of(token, pieces, texts) if run[start:][: len(b)] == b]
            length = len(run) - start - max(map(len, found)) if found else length
        lengths.add(length)

        # The repeat wins only if its lead makes up for its penalty.
        for margin, expected in ((0.01, repeated), (-0.01, plain)):
            row[plain], row[repeated] = 1, 1 + 0.8 * 1.75 ** (length - 2) + margin
            assert next_token(decoder, [*run, repeated, plain, *run], row) == expected, run
    assert len(lengths) > 1


check_refused("transformers", "onnx-genai_config.json", '"search"')
check_refused("openai", "openai-batch-line.json", '"body"')
check_refused("llama.cpp", "lmstudio-0.3.preset.json", "hold no key")
check_refused("vllm", "vllm-ocr.json", '"vllm_xargs"')
check_loads("llamacpp-props-defaults.json", 0.3, topm=7, topp=0.95, minp=0.05)
check_loads("gguf-metadata.json", 1, topm=20, topp=0.95, minp=0.05)
check_loads("sillytavern-to-llamacpp.json", 0.9, minp=0.05)
echo = check_loads("llamacpp-generation-settings-bias.json", 0.7, topm=40, topp=0.95, minp=0.05)
assert echo["logit_bias"] == {"13": "-inf", "655": -2.5}, echo
check_dry("dry-breakers.json")
print("Each file gave its right result.")
