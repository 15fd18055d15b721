"""Both processors, driven through vLLM's own classes as its runners drive them."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from vllm import SamplingParams
from vllm.v1.sample.logits_processor import BatchUpdate, MoveDirectionality
from vllm.v1.worker.gpu.sample.logits_processor import (
    LogitsContext,
    build_custom_logits_processors,
)

import libcomposimplex as csx
from libcomposimplex.vllm import DecoderProcessor, LegacyDecoderProcessor

CONFIG = SimpleNamespace(parallel_config=SimpleNamespace(worker_extension_cls=""))
PENALISED = {"top_k": 20, "frequency_penalty": 2, "penalty_window": 3}
END = 2


def request(config=None, **options):
    params = SamplingParams(extra_args=config and {"composimplex": config}, **options)
    params.update_from_generation_config({}, END)
    return params


def solved(config, row, history=()):
    row = row.clone()
    if config:
        csx.Decoder(config).solve(row, history=history)
    return row


def assert_rows(actual, given, configs, histories=None):
    histories = histories or [()] * len(configs)
    assert torch.equal(actual, torch.stack(list(map(solved, configs, given, histories))))


@pytest.fixture
def logits(recorded):
    return torch.from_numpy(recorded)


class Runner:
    """The part of Model Runner V2 that calls a processor."""

    def __init__(self):
        self.tokens = torch.zeros((4, 16), dtype=torch.int32)
        states = SimpleNamespace(
            device=torch.device("cpu"),
            max_num_reqs=4,
            vocab_size=49152,
            all_token_ids=SimpleNamespace(gpu=self.tokens),
            prompt_len=SimpleNamespace(np=np.ones(4, np.int32)),
            prefill_len=None,
            total_len=None,
        )
        names = ["libcomposimplex.vllm:DecoderProcessor"]
        [self.processor] = build_custom_logits_processors(CONFIG, states, False, names)

    def apply(self, logits, slots, positions=None, drafts=None, fed=None):
        zeros, requests = [0] * len(slots), list(dict.fromkeys(slots))
        context = LogitsContext(
            expanded_idx_mapping=torch.tensor(slots),
            idx_mapping=torch.tensor(requests),
            idx_mapping_np=np.array(requests),
            expanded_local_pos=torch.tensor(drafts or zeros),
            input_ids=torch.tensor(fed or zeros),
            pos=torch.tensor(positions or zeros),
            seq_lens_upper_bound_np=np.full(len(requests), 16),
        )
        return self.processor.apply(logits[: len(slots)].clone(), context)


def test_rows_follow_their_slots_and_a_reused_slot_forgets(logits):
    runner = Runner()
    assert runner.processor.add_request(0, request("best_of_k"))
    assert not runner.processor.add_request(1, request())
    assert runner.processor.add_request(3, request({"top_k": 2}))
    assert_rows(runner.apply(logits, [3, 1, 0]), logits, [{"top_k": 2}, None, "best_of_k"])
    runner.processor.add_request(0, request())
    runner.processor.add_request(1, request("greedy"))
    assert_rows(runner.apply(logits, [0, 1]), logits, [None, "greedy"])
    assert_rows(runner.apply(logits, [0]), logits, [None])


@pytest.mark.parametrize("on_a_device", [False, True])
def test_each_draft_row_sees_the_drafts_before_it(logits, as_if_on_a_device, on_a_device):
    if on_a_device:
        as_if_on_a_device()
    logits = logits[0].repeat(4, 1)
    a, b, c, d = logits[0].topk(4).indices.tolist()
    runner = Runner()
    runner.processor.add_request(1, request())
    runner.processor.add_request(2, request(PENALISED))
    runner.tokens[2, :2] = torch.tensor([a, b])
    actual = runner.apply(logits, [1, 2, 2, 2], [0, 1, 2, 3], [0, 0, 1, 2], [0, b, c, d])
    histories = [(), [a, b], [a, b, c], [a, b, c, d]]
    assert_rows(actual, logits, [None, *[PENALISED] * 3], histories)


def test_the_requests_temperature_is_undone(logits):
    runner = Runner()
    runner.processor.add_request(0, request("best_of_k", temperature=0.25))
    assert_rows(runner.apply(logits, [0]) / 0.25, logits, ["best_of_k"])


def test_a_failed_row_ends_its_request_alone(logits, caplog):
    runner = Runner()
    configs = ["best_of_k", "best_of_k", {"logit_bias": {10**6: 1}}, "never validated"]
    for slot, config in enumerate(configs):
        runner.processor.add_request(slot, request(config))
    logits[0, 5] = torch.nan
    actual = runner.apply(logits, [0, 1, 2, 3])
    assert torch.equal(actual[1], solved("best_of_k", logits[1]))
    for row in actual[[0, 2, 3]]:
        assert (row != -torch.inf).nonzero().tolist() == [[END]]
    assert "token 5" in caplog.text


def test_the_legacy_runners_removals_additions_and_moves(logits):
    processor = LegacyDecoderProcessor(CONFIG, torch.device("cpu"), False)

    def check(configs, histories, removed=(), added=(), moved=()):
        processor.update_state(BatchUpdate(len(configs), removed, added, moved))
        assert_rows(processor.apply(logits[: len(configs)].clone()), logits, configs, histories)

    best, output = logits.argmax(1).tolist(), []
    first = [(0, request("greedy"), [1], []), (1, request(), [1], [])]
    first += [(2, request(PENALISED), best, output)]
    check(["greedy", None, PENALISED], [(), (), best], added=first)
    output += best[:3]
    swap, move = MoveDirectionality.SWAP, MoveDirectionality.UNIDIRECTIONAL
    check([PENALISED, None, "greedy"], [best + output, (), ()], moved=[(0, 2, swap)])
    check(["greedy", None], None, removed=[0], moved=[(2, 0, move)])
    check([None, None, None], None, added=[(0, request(), [1], [])])


@pytest.mark.parametrize("processor", [DecoderProcessor, LegacyDecoderProcessor])
@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("temprature: 1", {}, "did you mean"),
        (["best_of_k"], {}, "not list"),
        ("config.yaml", {}, "cannot name a file"),
        ({"backend": "gpu"}, {}, "backend"),
        ({"sampler": {"Backend": "cpu"}}, {}, "backend"),
        ({"threads": 64}, {}, "threads"),
        ({"preset": "best_of_k", "support": "full", "optimizer": {"steps": 999}}, {}, "work"),
        ("regularizers: [kl, custom]", {}, "custom"),
        ("best_of_k", {"top_k": 5}, "top_k=5"),
        ("best_of_k", {"top_p": 0.9, "min_p": 0.1}, "top_p=0.9, min_p=0.1"),
        ("best_of_k", {"temperature": 0}, "mode of q"),
    ],
)
def test_a_bad_request_is_refused(processor, config, options, message):
    with pytest.raises(ValueError, match=message):
        processor.validate_params(request(config, **options))


def test_penalties_are_refused_where_vllm_applies_them_last():
    params = request("best_of_k", presence_penalty=1)
    DecoderProcessor.validate_params(params)
    with pytest.raises(ValueError, match="presence_penalty"):
        LegacyDecoderProcessor.validate_params(params)


def test_the_operator_sets_the_cap(monkeypatch):
    DecoderProcessor.validate_params(request("best_of_k"))
    monkeypatch.setenv("COMPOSIMPLEX_VLLM_MAX_WORK", "1000")
    with pytest.raises(ValueError, match="allows 1,000"):
        DecoderProcessor.validate_params(request("best_of_k"))
    DecoderProcessor.validate_params(request(top_k=5))
