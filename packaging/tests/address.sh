#!/usr/bin/env bash
# After tools/set_address.sh, Go finds the binding from its example, and the old address stands nowhere.
source packaging/tests/common.sh
old=$(sed -n 's/^module //p' bindings/go/go.mod)
copy_checkout "$work/clone"
cd "$work/clone"
git init -q
git add -A

# Twice, since a repository can move.
tools/set_address.sh https://example.invalid/first/name
tools/set_address.sh https://example.invalid/second/name.git
[ -z "$(git grep -lF -e "$old" -e example.invalid/first -- . ':!CHANGELOG.md' ':!packaging/tests/address.sh')" ]
[ "$(grep '^repository' Cargo.toml)" = 'repository = "https://example.invalid/second/name"' ]
packages=$(CGO_ENABLED=1 GOPROXY=off "${GO:-go}" -C bindings/go/example list -buildvcs=false -deps -test .)
grep -x example.invalid/second/name/bindings/go <<<"$packages"
