# After: library
# An independent check of the release library, kept beside the repository.
has_shared "the independent checker, on the CPU" || exit 0
debian build-essential
pypi numpy
make library
python ../shared/conformance.py target/release/libcomposimplex.so
python ../shared/conformance.py target/release/libcomposimplex.so --logits ../shared/data/xlmr.npy --random 40
