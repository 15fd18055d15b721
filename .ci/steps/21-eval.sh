# After: python
debian build-essential bubblewrap
source .ci/python-env.sh
eval_env
python_env markdown-it-py

make test-eval
has_shared "the tasks on their published files" || exit 0
PYTHONPATH=bindings/python/src python bindings/python/tests/eval/check_published.py \
    ../shared/data/math500.json ../shared/data/ifeval.jsonl
