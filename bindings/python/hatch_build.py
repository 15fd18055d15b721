"""Builds the Rust library, and puts it in the package with cffi's reading of its header.

Run as a script, it does only that, so that the package can be imported from `src`.

COMPOSIMPLEX_LIBRARY names a shared library that is already built. Without it Cargo runs, with
CARGO, CARGO_FLAGS and CARGO_TARGET_DIR as the Makefile takes them. CARGO_BUILD_TARGET and
MACOSX_DEPLOYMENT_TARGET set the wheel's tag, as they do what Cargo builds.
"""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import cffi
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

PROJECT = Path(__file__).resolve().parent
BUILT = PROJECT / "src" / "libcomposimplex" / "_built"
# A source distribution carries the crate inside it.
CRATE = PROJECT / "crate" if (PROJECT / "crate").is_dir() else PROJECT.parent.parent
CRATE_FILES = ["Cargo.toml", "Cargo.lock", "build.rs", "README.md", "include", "src", "shaders"]
LICENSES = ["LICENSE-APACHE", "LICENSE-MIT"]
LICENSE_TOOL = "tools/crate_licenses.py"
CARGO = os.environ.get("CARGO", "cargo")
CARGO_FLAGS = shlex.split(os.environ.get("CARGO_FLAGS", ""))


def build_library() -> Path:
    """Returns the path of the shared library."""
    if given := os.environ.get("COMPOSIMPLEX_LIBRARY"):
        return Path(given)
    if shutil.which(CARGO) is None:
        raise SystemExit("Building libcomposimplex needs Rust's cargo on PATH: see rustup.rs")
    release = CRATE / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
    # The arguments of `make library`. With any others, each would make Cargo redo the other's work.
    command = [CARGO, "rustc", "--release", "--locked", "--lib", *CARGO_FLAGS]
    command += ["--message-format=json-render-diagnostics"]
    command += ["--", "--print", f"native-static-libs={release / 'native-static-libs'}"]
    output = subprocess.run(command, cwd=CRATE, check=True, stdout=subprocess.PIPE).stdout
    messages = [json.loads(line) for line in output.splitlines()]
    files = [Path(name) for message in messages for name in message.get("filenames", [])]
    # The crate is built last, after the macro crates, which are shared libraries too.
    return [file for file in files if file.suffix in (".so", ".dylib", ".dll")][-1]


def declarations() -> str:
    """The header without the directives that cffi cannot read."""
    header = (CRATE / "include" / "composimplex.h").read_text(encoding="utf-8")
    header = re.sub(r"#ifdef __cplusplus.*?#endif", "", header, flags=re.DOTALL)
    return re.sub(r"^#(?!define CSX_).*$", "", header, flags=re.MULTILINE)


def macos_tag(processor: str) -> str:
    """The tag for the oldest macOS that the library loads on, which is not the building one's."""
    rust_default = (11, 0) if processor == "arm64" else (10, 12)
    major, minor, *_ = f"{os.environ.get('MACOSX_DEPLOYMENT_TARGET') or 0}.0".split(".")
    oldest = max((int(major), int(minor)), rust_default)
    # From macOS 11 on, installers know only whole releases.
    return f"macosx_{oldest[0]}_{oldest[1] if oldest[0] == 10 else 0}_{processor}"


def platform_tag() -> str:
    """The wheel's platform. Only auditwheel can tell which manylinux tag a library has earned."""
    target = os.environ.get("CARGO_BUILD_TARGET")
    if not target and platform.system() == "Darwin":
        return macos_tag(platform.machine())
    if not target:
        return next(tag for tag in platform_tags() if not tag.startswith(("many", "musl")))
    match target.split("-"):
        case ["aarch64" | "x86_64" as processor, "apple", "darwin"]:
            return macos_tag(processor.replace("aarch64", "arm64"))
        case ["aarch64" | "x86_64" as processor, _, "windows", _]:
            return "win_arm64" if processor == "aarch64" else "win_amd64"
        case ["aarch64" | "x86_64" as processor, _, "linux", _]:
            return f"linux_{processor}"
    raise SystemExit(f"No wheel tag is known for CARGO_BUILD_TARGET={target}")


def stage() -> None:
    """Fills the `_built` subpackage."""
    library = build_library()
    # Removed rather than overwritten: a running process may have the old library mapped.
    shutil.rmtree(BUILT, ignore_errors=True)
    BUILT.mkdir()
    shutil.copy(library, BUILT)
    (BUILT / "__init__.py").write_text(f'LIBRARY = "{library.name}"\n', encoding="utf-8")
    builder = cffi.FFI()
    builder.cdef(declarations())
    builder.set_source("header", None)
    builder.emit_python_code(str(BUILT / "header.py"))


def add_crate_licenses() -> None:
    """Puts beside the staged library the licences of the crates that it links."""
    if shutil.which(CARGO) is None:
        print("Without Cargo, the wheel lacks the linked crates' licences.", file=sys.stderr)
        return
    output = BUILT / "THIRD-PARTY-LICENSES.txt"
    command = [sys.executable, str(CRATE / LICENSE_TOOL), str(output), *CARGO_FLAGS]
    if target := os.environ.get("CARGO_BUILD_TARGET"):
        command += ["--target", target]
    subprocess.run(command, check=True)


class Hook(BuildHookInterface):  # type: ignore[type-arg]  # Its parameters vary with the release.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "sdist":
            for name in [*CRATE_FILES, *LICENSES, LICENSE_TOOL]:
                if (CRATE / name).exists():
                    build_data["force_include"][str(CRATE / name)] = f"crate/{name}"
            return
        stage()
        add_crate_licenses()
        for name in LICENSES:
            build_data["extra_metadata"][str(CRATE / name)] = name
        build_data["pure_python"] = False
        # The library does not link Python, so one wheel serves every version.
        build_data["tag"] = f"py3-none-{platform_tag()}"


if __name__ == "__main__":
    stage()
