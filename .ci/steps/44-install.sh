# After: cpu-only
# It reads target/cpu-only.
debian build-essential cmake git pkg-config

make test-install
