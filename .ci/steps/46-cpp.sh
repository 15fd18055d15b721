# After: library
debian build-essential locales

make -j2 test-cpp
