# Timings on a shared machine prove nothing, so the benchmarks are only built.
llama_cpp
make build/versus_llama build/costs build/versus_gpu
