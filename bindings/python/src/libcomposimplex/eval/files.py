"""Finds and reads the files that people write."""

import re
from pathlib import Path

from .errors import EvalError

HUB_PREFIX = "hf://datasets/"


def read_text(path: Path) -> str:
    """The file's text, without a byte-order mark and with LF line ends."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise EvalError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EvalError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from error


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
