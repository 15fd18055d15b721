# One Python environment, with CPU torch and Transformers, for every step that runs a model.
# PyPI's torch is a CUDA build of several gigabytes, so torch comes from conda-forge.

# python_env [PIP_SPEC...]: installs the environment and those packages, and puts it first on PATH.
python_env() {
    local prefix=$TOOLS/python
    (
        flock 9
        conda python python=3.12 pip 'pytorch-cpu=2.13=cpu_mkl*' numpy
        "$prefix/bin/python" -m pip install -q --disable-pip-version-check --root-user-action=ignore \
            --no-compile 'transformers>=5,<6' cffi pytest matplotlib hatchling ruff mypy types-cffi "$@"
    ) 9>"$prefix.lock"
    export PATH=$prefix/bin:$PATH
}
