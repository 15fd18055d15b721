provide() {
    debian build-essential cmake git pkg-config
}
provide

make test-install
