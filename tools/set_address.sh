#!/usr/bin/env bash
# Fills in the repository's public address. Run it before the first release, and commit the result.
#
#     tools/set_address.sh https://HOST/OWNER/NAME
#
# Go wants a module's address in every import, so the one in bindings/go/go.mod is replaced wherever it stands.
set -euo pipefail
cd "$(dirname "$0")/.."
address=${1:-}
address=${address%/}
address=${address%.git}
[[ $address =~ ^https://[A-Za-z0-9.-]+(/[A-Za-z0-9._-]+)+$ ]] || { echo "Usage: $0 https://HOST/OWNER/NAME" >&2 && exit 2; }

export ADDRESS=$address NEW=${address#https://}/bindings/go OLD
OLD=$(sed -n 's/^module //p' bindings/go/go.mod)
git grep -lzF "$OLD" -- . ':!CHANGELOG.md' | xargs -0 perl -pi -e 's/\Q$ENV{OLD}\E/$ENV{NEW}/g'
perl -0pi -e 's/^repository = .*\n//m; s/^(license = .*\n)/$1repository = "$ENV{ADDRESS}"\n/m' Cargo.toml
echo "The Go module is now $NEW, and Cargo.toml names the repository."
