# After: library
debian build-essential
make test-stress test-fuzz-targets
