# Timings on a shared machine prove nothing, so the benchmarks are only built.
llama_cpp
make -j2 benchmarks
cargo fmt --check --manifest-path benches/rivals/rten/Cargo.toml
