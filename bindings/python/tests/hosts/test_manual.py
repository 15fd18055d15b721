import re


def test_the_manuals_snippets_run(repository):
    manual = (repository / "docs" / "python.md").read_text(encoding="utf-8")
    names = {}
    for snippet in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(snippet, names)  # noqa: S102
    assert names["tokens"].shape == (2,)
    assert names["output"].shape[1] > names["prompt"].input_ids.shape[1]
