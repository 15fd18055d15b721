# The Python package. docs/python.md says what each target needs installed.

.PHONY: python lint-python test-python

PYTHON ?= python3
PYTHON_DIR := bindings/python
IN_PYTHON_DIR := cd $(PYTHON_DIR) && PYTHONPATH=$(abspath $(PYTHON_DIR)/src)

# Makes the package importable from bindings/python/src.
python:
	CARGO_FLAGS='$(CARGO_FLAGS)' $(PYTHON) $(PYTHON_DIR)/hatch_build.py

lint-python:
	$(PYTHON) -m ruff check $(PYTHON_DIR)
	$(PYTHON) -m ruff format --check $(PYTHON_DIR)
	cd $(PYTHON_DIR) && $(PYTHON) -m mypy

test-python: python
	$(IN_PYTHON_DIR) $(PYTHON) -m pytest -q tests/core tests/hosts
