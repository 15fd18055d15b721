import json
import shutil

import pytest
import tokenizers
import torch
import transformers
import yaml

from libcomposimplex._cli import main
from libcomposimplex.eval.experiment import Experiment
from libcomposimplex.eval.tasks import load_problems, make_task


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a random model with so few tokens that a test can list every short reply."""
    folder = tmp_path_factory.mktemp("model")
    pieces = ["<end>", "1", "2", ".", "\n", " ", "}", "{", ".\n", "}}"]
    ids = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, [("}", "}")]))
    tokenizer.decoder = tokenizers.decoders.Fuse()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<end>"
    ).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    # Two more outputs than tokens, as real models are padded.
    config = transformers.LlamaConfig(
        vocab_size=12, num_hidden_layers=1, eos_token_id=0, initializer_range=0.3, **sizes
    )
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def model_with_start(tiny_model, tmp_path):
    """That model in `model`, with a tokenizer that puts "{" before a text and <end> after it."""
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "{ $A <end>", special_tokens=[("{", 7), ("<end>", 0)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


@pytest.fixture
def tiny_experiment(tiny_model, tmp_path):
    """Forty problems for that model."""
    prompts = (f"{number:b}".replace("0", "2") for number in range(2, 42))
    rows = ({"prompt": prompt, "answer": prompt[-1]} for prompt in prompts)
    (tmp_path / "task.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {
        "model_name": tiny_model,
        "benchmark": "CUSTOM",
        "data_file": "task.jsonl",
        "stop_sequences": ["\n"],
        "sampler": {"max_new_tokens": 2},
        "run": {"num_samples": 4, "output_dir": "out"},
        "evaluation": {"metrics": ["pass_at_k"]},
        "transformers": {"batch_size": 64},
    }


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

    def command(experiment, *flags, name="eval"):
        (tmp_path / "experiment.yaml").write_text(yaml.safe_dump(experiment, sort_keys=False))
        status = main([name, "experiment.yaml", *flags])
        printed = capsys.readouterr()
        return status, printed.err if status else printed.out

    return command
