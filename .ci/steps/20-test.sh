debian build-essential
make test
