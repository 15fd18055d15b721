"""Finds and reads the files that people write."""

import codecs
import re
import unicodedata
from pathlib import Path

from .errors import EvalError

HUB_PREFIX = "hf://datasets/"


def read_text(path: Path) -> str:
    """The file's text, without a byte-order mark and with LF line ends."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise EvalError(f"cannot read {path}: {error.strerror}") from error
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise EvalError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def misplaced_space(text: str) -> tuple[int, str] | None:
    """The line and name of a space that looks plain and is not, before or after a key."""
    found = re.search(r'^[ \t{\[-]*(?:"?[\w -]+"?: *)?([^\S \t\n])', text, re.MULTILINE)
    if not found:
        return None
    name = unicodedata.name(found[1], "control character").lower()
    return text.count("\n", 0, found.start(1)) + 1, name


def fetch(source: str) -> Path:
    """The local path of a file, or of `hf://datasets/OWNER/NAME[@REVISION]/FILE` on the hub."""
    if not source.startswith(HUB_PREFIX):
        return Path(source)
    parts = re.fullmatch(r"([^/]+/[^/@]+)(?:@([^/]+))?/(.+)", source.removeprefix(HUB_PREFIX))
    if not parts:
        raise EvalError(f"{source} is not of the form {HUB_PREFIX}OWNER/NAME/FILE")
    import huggingface_hub

    repository, revision, name = parts.groups()
    try:
        return Path(
            huggingface_hub.hf_hub_download(
                repository, name, repo_type="dataset", revision=revision
            )
        )
    except Exception as error:  # The hub's client has no common base for its failures.
        raise EvalError(
            f"cannot download {source}: {error}\n"
            "For a gated data set, accept its terms and run `hf auth login`. "
            "Or set data_file to a local copy."
        ) from error
