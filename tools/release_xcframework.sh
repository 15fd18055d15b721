#!/usr/bin/env bash
# Zips an XCFramework, and has Package.swift take it from where the zip will be published.
#
#     tools/release_xcframework.sh FRAMEWORK OUTPUT_FOLDER BASE_URL [PACKAGE.SWIFT]
#
# The checksum is of the zip, so commit Package.swift afterwards, and publish that very zip.
set -euo pipefail
framework=${1%/} name=CComposimplex.xcframework.zip manifest=${4:-$(dirname "$0")/../Package.swift}
url=${3%/}/$name
[[ $url =~ ^https://[A-Za-z0-9._~:/%+-]+$ ]] || { echo "SwiftPM needs a plain https URL, and not $url" >&2 && exit 2; }

mkdir -p "$2"
zip=$(cd "$2" && pwd)/$name
rm -f "$zip"
(cd "$(dirname "$framework")" && zip -qrX "$zip" "$(basename "$framework")")
checksum=$(shasum -a 256 "$zip" | cut -d ' ' -f 1)
echo "$checksum" >"$zip.checksum"

# Laid out as swift-format wants it.
pinned=$(awk -v url="$url" -v checksum="$checksum" '
    sub(/^let released: .* = nil$/, "let released: (url: String, checksum: String)? = (") {
        printf "%s\n    \"%s\",\n    \"%s\"\n)\n", $0, url, checksum
        found = 1
        next
    }
    { print }
    END { exit !found }' "$manifest") || { echo "$manifest names a release already." >&2 && exit 1; }
echo "$pinned" >"$manifest"
echo "Wrote $zip, with the checksum $checksum"
