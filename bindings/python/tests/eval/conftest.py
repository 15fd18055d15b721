import json

import pytest
import yaml

from libcomposimplex._cli import main
from libcomposimplex.eval.experiment import Experiment
from libcomposimplex.eval.tasks import load_problems, make_task


@pytest.fixture
def load_task(tmp_path):
    """Writes rows as JSON Lines, or text or bytes as they are, and gives the task and problems."""

    def load(benchmark, content, name="task.jsonl", **keys):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        experiment = Experiment(model_name="none", benchmark=benchmark, data_file=str(path), **keys)
        task = make_task(experiment, allow_code_execution=True)
        return task, load_problems(task)

    return load


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(experiment, *flags):
        (tmp_path / "experiment.yaml").write_text(yaml.safe_dump(experiment, sort_keys=False))
        status = main(["eval", "experiment.yaml", *flags])
        printed = capsys.readouterr()
        return status, printed.err if status else printed.out

    return command
