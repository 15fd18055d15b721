# After: library
debian build-essential git perl pkgconf
conda go 'go=1.26'

# conda-forge's Go would look for conda's C compiler.
export PATH=$TOOLS/go/bin:$PATH CC=gcc GOTOOLCHAIN=local
gofmt -d bindings/go
make test-go
packaging/tests/address.sh
