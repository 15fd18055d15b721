debian build-essential cmake pkg-config unzip
source .ci/cross-tools.sh
rust_for_other_systems
mingw_and_wine
std_from_source x86_64-pc-windows-gnu
wheel_tools
unoptimised

# Started once and kept, Wine saves each program two seconds. The trap ends only this folder's server.
wineserver --wait
wineserver --persistent
trap 'wineserver --kill' EXIT
wine cmd /c exit >/dev/null 2>&1
packaging/tests/windows.sh
