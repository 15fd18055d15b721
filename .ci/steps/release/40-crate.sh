debian build-essential git
packaging/tests/crate.sh
