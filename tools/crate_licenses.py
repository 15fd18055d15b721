"""Writes the licences of the crates that the library links: crate_licenses.py OUTPUT [CARGO_FLAG...].

Give it the build's Cargo flags. It heeds those that choose features or targets, and `--offline`.
"""

import argparse
import json
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LICENSE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
RULE = "=" * 80

# One entry of the `packages` that `cargo metadata` prints.
Crate = dict[str, Any]


def cargo(*arguments: str) -> str:
    command = [os.environ.get("CARGO", "cargo"), *arguments, "--locked"]
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def linked_crates(flags: list[str], targets: list[str]) -> list[Crate]:
    # `cargo metadata` also lists what only tests, build scripts and macros use.
    tree = ["tree", "--edges=normal,no-proc-macro", "--prefix=none", "--color=never", *flags]
    lines = cargo(*tree, *(f"--target={target}" for target in targets)).splitlines()
    linked = {tuple(line.split()[:2]) for line in lines}
    platforms = [f"--filter-platform={target}" for target in targets or ["host-tuple"]]
    metadata = json.loads(cargo("metadata", "--format-version=1", *flags, *platforms))
    return [
        crate
        for crate in metadata["packages"]
        if (crate["name"], f"v{crate['version']}") in linked
        and crate["id"] not in metadata["workspace_members"]
    ]


def standard_text(name: str, expression: str) -> str:
    """The text for code whose package holds no licence file, and only names its licence."""
    choices = expression.split(" OR ")
    if "Apache-2.0" in choices:
        return (ROOT / "LICENSE-APACHE").read_text(encoding="utf-8")
    if "MIT" in choices:
        _our_copyright, terms = (ROOT / "LICENSE-MIT").read_text(encoding="utf-8").split("\n", 1)
        return f"Copyright (c) the authors of {name}\n{terms}"
    raise SystemExit(f"{name} has no licence file, and there is no text here for {expression}")


def texts_of(crate: Crate) -> list[str]:
    folder = Path(crate["manifest_path"]).parent
    # A match may be a folder of licences.
    matches = sorted(path for path in folder.iterdir() if LICENSE_FILE.match(path.name))
    files = [file for path in matches for file in (path, *sorted(path.glob("*"))) if file.is_file()]
    texts = [file.read_text(encoding="utf-8") for file in files]
    return texts or [standard_text(crate["name"], str(crate["license"]))]


def notice(crates: list[Crate]) -> str:
    """A list of the crates, and then each text once, under the names of those that it covers."""
    std, std_license = "Rust's standard library", "MIT OR Apache-2.0"
    listed = [f"{std}: {std_license}"]
    covered: dict[str, list[str]] = defaultdict(list)
    covered[standard_text(std, std_license).strip()].append(std)
    for crate in crates:
        name = f"{crate['name']} {crate['version']}"
        about = [f"{name}: {crate['license']}", crate["repository"], *crate["authors"]]
        listed.append("\n    ".join(filter(None, about)))
        for text in texts_of(crate):
            covered[text.strip()].append(name)
    parts = ["libcomposimplex links this code, whose licences follow.", "\n".join(listed)]
    parts += ["\n".join([RULE, *names, RULE, "", text]) for text, names in covered.items()]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("output", type=Path)
    parser.add_argument("--target", action="append", default=[])
    parser.add_argument("-F", "--features", action="append", default=[])
    options, others = parser.parse_known_args()
    switches = ("--no-default-features", "--all-features", "--offline", "--frozen")
    flags = [flag for flag in others if flag in switches]
    flags += [f"--features={features}" for features in options.features]
    options.output.write_text(notice(linked_crates(flags, options.target)), encoding="utf-8")


if __name__ == "__main__":
    main()
