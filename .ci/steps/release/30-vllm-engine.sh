# After: library
# Runs a real vLLM engine on each of its runners, and its HTTP server.
debian build-essential
source .ci/python-env.sh
eval_env
vllm_env
"$PYTHON_WITH_VLLM" -m pip install -q --disable-pip-version-check --no-deps triton==3.7.1
make test-vllm PYTHON="$PYTHON_WITH_VLLM"
