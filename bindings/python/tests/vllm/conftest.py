import importlib
import os
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

# Everything stays on this machine.
os.environ |= {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
# A CUDA build would find no platform without a GPU.
os.environ["VLLM_TARGET_DEVICE"] = "cpu"

# Nothing here imports vLLM until a test runs, since test_engine.py must set it up first.
HAS_LEGACY_RUNNER = (Path(find_spec("vllm").origin).parent / "v1/sample/logits_processor").is_dir()
RUNNERS = {"V2Runner": "simulation"} | ({"LegacyRunner": "legacy"} if HAS_LEGACY_RUNNER else {})
collect_ignore = [] if HAS_LEGACY_RUNNER else ["test_legacy.py"]


@pytest.fixture
def logits(recorded):
    return torch.from_numpy(recorded)


@pytest.fixture(params=RUNNERS)
def runner(request):
    return getattr(importlib.import_module(RUNNERS[request.param]), request.param)()


@pytest.fixture(scope="session")
def vllms_distribution():
    """V2's own sampler needs Triton, so it is the other one that this vLLM has."""
    module = "legacy" if HAS_LEGACY_RUNNER else "cpu_sampler"
    return importlib.import_module(module).vllms_distribution
