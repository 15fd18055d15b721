# Toolchains for the Swift and phone steps. Source it after tools.sh.

# Rust 1.93, the oldest that the crate supports, with the standard libraries for 64-bit ARM.
# conda-forge has the iOS simulator's for Windows only.
rust_for_arm() {
    conda rust-arm rust=1.93.1 rust-std-aarch64-{unknown-linux-gnu,linux-android,apple-ios,apple-darwin}=1.93.1
    export CARGO=$TOOLS/rust-arm/bin/cargo RUSTC=$TOOLS/rust-arm/bin/rustc
    # One folder for every target, so that build scripts and macros are compiled once.
    export CARGO_TARGET_DIR=target/arm CARGO_INCREMENTAL=0
}

# Debian 12 has no Swift 6, so this puts Debian 13 in a folder, which takes root. `$IN_SWIFT_ROOT
# COMMAND` runs a command there, on this checkout.
swift_in_a_folder() {
    local root=$TOOLS/swift
    debian debootstrap bubblewrap
    if [ ! -e "$root/.complete" ]; then
        rm -rf "$root"
        unshare -m debootstrap --variant=minbase trixie "$root" >/dev/null
        DEBIAN_FRONTEND=noninteractive unshare -m chroot "$root" apt-get install -y -qq --no-install-recommends \
            -o Dpkg::Options::=--force-unsafe-io swiftlang swiftlang-dev libc6-dev libstdc++-14-dev pkgconf git >/dev/null
        touch "$root/.complete"
    fi
    IN_SWIFT_ROOT="bwrap --bind $root / --dev /dev --proc /proc --tmpfs /tmp --bind $PWD $PWD"
}
