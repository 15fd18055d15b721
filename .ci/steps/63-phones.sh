debian build-essential
source .ci/cross-tools.sh
rust_for_arm

# Nothing here can run these libraries, so optimising them would only take time.
export CARGO_PROFILE_DEV_OPT_LEVEL=0
for flags in --no-default-features ""; do
    make library-ios library-android PHONE_PROFILE=dev CARGO_FLAGS="$flags"
done

OUTPUT=build/phones SLICES="device macos" make xcframework PHONE_PROFILE=dev CARGO_FLAGS=--no-default-features
python3 - build/phones/CComposimplex.xcframework <<'END'
import plistlib, sys
from pathlib import Path

framework = Path(sys.argv[1])
slices = plistlib.loads((framework / "Info.plist").read_bytes())["AvailableLibraries"]
assert [each["SupportedPlatform"] for each in slices] == ["ios", "macos"]
for each in slices:
    folder = framework / each["LibraryIdentifier"]
    assert b"_csx_sample\0" in (folder / each["LibraryPath"]).read_bytes()
    headers = folder / each["HeadersPath"] / "CComposimplex"
    assert sorted(file.name for file in headers.iterdir()) == ["composimplex.h", "module.modulemap"]
END
