# Later steps only read what this one builds.
debian build-essential
make library
