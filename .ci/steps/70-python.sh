source .ci/python-env.sh
provide() {
    debian build-essential
    python_env
}
provide

make lint-python test-python
