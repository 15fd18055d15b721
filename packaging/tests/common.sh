# Sourced from the repository's root. Copies a user's project to a folder outside the checkout.
set -euo pipefail
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND" >&2' ERR

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r packaging/tests/app "$work"
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# copy_checkout FOLDER: copies what git does not ignore, so nothing that another build is writing.
copy_checkout() {
    mkdir -p "$1"
    git ls-files -z --cached --others --exclude-standard |
        tar -c --null --ignore-failed-read -T - | tar -x -C "$1"
}

# runs PROGRAM LIBRARY: it draws the right token, and asks the loader for LIBRARY, which may be "".
runs() {
    local printed needed
    printed=$("$1")
    needed=$(readelf -d "$1" | sed -n 's/.*NEEDED.*\[\(.*composimplex.*\)\]/\1/p')
    if [ "$printed" != "$version drew 2" ] || [ "$needed" != "$2" ]; then
        echo "FAILED: $1 printed '$printed' and needs '$needed'" >&2
        exit 1
    fi
    echo "ok: ${1#"$work/"}"
}

# cmake_app FOLDER OPTION...
cmake_app() {
    cmake -S "$work/app" -B "$work/$1" --log-level=WARNING "${@:2}" >/dev/null
    # The outer make's variables are not for this project.
    MAKEFLAGS= cmake --build "$work/$1" >/dev/null
}
