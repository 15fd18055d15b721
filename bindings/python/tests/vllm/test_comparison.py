"""What the workers measure for `composimplex eval`."""

from types import SimpleNamespace

import pytest
import torch
from simulation import OnDevice, front_end, request

from libcomposimplex import METRICS
from libcomposimplex._against_model import COMPARED
from libcomposimplex.vllm._comparison import ComparisonExtension
from libcomposimplex.vllm._metrics import take_tables


@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
def test_every_decoder_is_measured_against_the_model(runner, logits, monkeypatch, device):
    extension = f"{ComparisonExtension.__module__}.{ComparisonExtension.__name__}"
    monkeypatch.setattr(front_end().vllm_config.parallel_config, "worker_extension_cls", extension)
    runner = type(runner)(*device)
    requests = {
        "greedy": request("greedy"),
        "mode": request({"chooser": "argmax"}),
        "two": request({"top_k": 2}, spread=[0, 2], seed=1),
        "all": request({"temperature": 1}),
    }
    for label, params in requests.items():
        params.extra_args["composimplex_metrics"] = label
    runner.apply(logits, [runner.start(params) for params in requests.values()])

    workers = SimpleNamespace(collective_rpc=lambda name: [getattr(ComparisonExtension(), name)()])
    tables = take_tables(workers)
    found = [tables[label][0, len(METRICS) + COMPARED.index("kl_q_p")] for label in requests]
    best = logits.softmax(1).topk(2).values
    kept = torch.stack([best[0, 0], best[1, 0], best[2].sum(), torch.tensor(1.0)])
    assert found == pytest.approx((-kept.log()).tolist(), abs=1e-4)
