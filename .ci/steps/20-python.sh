# After: cpu-only python-tools
# It reads target/cpu-only, and stages the Python package, as eval and gpu-hosts do.
debian build-essential git
source .ci/python-env.sh
eval_env
vllm_env
newest_vllm_env
oldest_env

# This interpreter sees every optional dependency, so mypy checks the calls into each.
make lint-python test-vllm-classes PYTHON="$PYTHON_WITH_VLLM"
make test-vllm-classes PYTHON="$PYTHON_WITH_NEWEST_VLLM"
make test-python
make test-generate PYTHON="$OLDEST_PYTHON"
