# The Python package. docs/python.md says what each target needs installed.

.PHONY: python lint-python test-python test-generate test-vllm-classes test-vllm test-eval bench-python

PYTHON ?= python3
PYTHON_DIR := bindings/python
WITH_PACKAGE := PYTHONPATH=$(abspath $(PYTHON_DIR)/src) $(PYTHON)
# The tests use no plugin, and one that belongs to another version of a package may not load.
PYTEST := cd $(PYTHON_DIR) && PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(WITH_PACKAGE) -m pytest -q

# Makes the package importable from bindings/python/src.
python:
	CARGO_FLAGS='$(CARGO_FLAGS)' $(PYTHON) $(PYTHON_DIR)/hatch_build.py

lint-python:
	$(PYTHON) -m ruff check $(PYTHON_DIR)
	$(PYTHON) -m ruff format --check $(PYTHON_DIR)
	cd $(PYTHON_DIR) && $(PYTHON) -m mypy

test-python: python
	$(PYTEST) tests/core tests/hosts
	PYTHON=$(PYTHON) $(PYTHON_DIR)/tests/install.sh

# The part of test-python that depends on the inside of Transformers' `generate` and caches.
test-generate: python
	$(PYTEST) $(patsubst %,tests/hosts/test_%.py,distinct draws_with_state ends generate histories positions second_model seeded_texts settings)

test-vllm-classes: python
	$(PYTEST) tests/vllm --ignore tests/vllm/test_engine.py --ignore tests/vllm/test_server.py

test-vllm: test-vllm-classes
	export VLLM_USE_V2_MODEL_RUNNER=0; $(PYTEST) tests/vllm/test_engine.py
	export VLLM_USE_V2_MODEL_RUNNER=1 TRITON_INTERPRET=1; $(PYTEST) tests/vllm/test_engine.py
	$(PYTEST) tests/vllm/test_server.py

test-eval: python
	$(PYTEST) tests/eval

bench-python: python
	@$(WITH_PACKAGE) $(PYTHON_DIR)/benches/versus_warpers.py data/smollm2.f32
