# The steps python and eval would install these anyway. Here the downloads overlap the Rust builds.
source .ci/python-env.sh
eval_env
vllm_env
newest_vllm_env
oldest_env
