# After: library lint
# It writes target/debug, as lint and gpu do.
debian build-essential
make test
