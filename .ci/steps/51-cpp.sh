provide() {
    debian build-essential locales
}
provide

make -j2 test-cpp
