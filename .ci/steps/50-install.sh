debian build-essential cmake git pkg-config

make test-install
