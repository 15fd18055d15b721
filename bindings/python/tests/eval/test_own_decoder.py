"""Follows docs/own-decoder.md as a reader would: saves each file, and runs each command."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import torch

from libcomposimplex._cli import main


def run(program, *words):
    """In this process where it can, so that torch is imported once."""
    if program == "composimplex":
        assert main(words) == 0
    elif program == "python":
        runpy.run_path(*words, run_name="__main__")
    else:
        subprocess.run([sys.executable, "-m", program, *words], check=True)


def test_the_page_runs_as_it_stands(own_decoder_page, capsys):
    torch.manual_seed(0)
    printed = {}
    for command in own_decoder_page:
        if "VLLM" not in command:  # tests/vllm runs that one.
            run(*shlex.split(command))
            printed[command] = capsys.readouterr().out
    assert len(printed) == 8

    for table in (out for command, out in printed.items() if " show " in command):
        assert len(set(re.search(r"\nentropy +(.*)", table)[1].split())) == 3
    for folder in ("entmax", "contrastive"):
        metrics = json.loads(Path("results", folder, "summary.json").read_text())["metrics"]
        assert len({each["value"] for each in metrics["entropy"].values()}) == 3
        assert all(each["value"] > 0 for each in metrics["pass_at_4"].values())
    assert re.search(r"Once upon a time,? \w", printed["python serve_entmax.py"])
    assert re.search(r"'assistant', 'content': .\w", printed["python serve_contrastive.py"])
