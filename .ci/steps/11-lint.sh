debian build-essential
cargo clippy --version >/dev/null 2>&1 && cargo fmt --version >/dev/null 2>&1 || rustup component add clippy rustfmt
cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
cargo clippy --locked --all-targets --no-default-features -- -D warnings
cargo clippy --locked --no-default-features --features native-shaders -- -D warnings
# The public API is the same without the GPU backend.
RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps --no-default-features
make test-header-cpp

pypi ruff mypy
ruff check .
ruff format --check .
mypy --strict --ignore-missing-imports tools
