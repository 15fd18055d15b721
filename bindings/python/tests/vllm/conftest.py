import os

import pytest
import torch

# Everything stays on this machine.
os.environ |= {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}


@pytest.fixture
def logits(recorded):
    return torch.from_numpy(recorded)


@pytest.fixture(params=["V2Runner", "LegacyRunner"])
def runner(request):
    # Not at the top, since test_engine.py sets vLLM up before anything imports it.
    import simulation

    return getattr(simulation, request.param)()
