# An independent check of the release library, kept beside the repository.
pypi numpy
make library
python ../shared/conformance.py target/release/libcomposimplex.so
python ../shared/conformance.py target/release/libcomposimplex.so --logits ../shared/data/xlmr.npy --random 40
