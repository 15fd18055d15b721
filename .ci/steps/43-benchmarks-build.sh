# After: library
# Timings on a shared machine prove nothing, so the benchmarks are only built.
debian build-essential
llama_cpp
make -j2 benchmarks
cargo fmt --check --manifest-path benches/rivals/rten/Cargo.toml
