"""Generation through a real engine on the CPU. VLLM_USE_V2_MODEL_RUNNER chooses its runner."""

import json
import os

import pytest
import torch
from transformers import AutoModelForCausalLM

import libcomposimplex as csx
from libcomposimplex._cli import main

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "My favourite thing about winter is the"
OPTIONS = {
    "enforce_eager": True,
    "max_model_len": 64,
    "max_num_seqs": 4,
    "kv_cache_memory_bytes": 2**28,
    "logprobs_mode": "processed_logprobs",
}
USES_V2 = os.environ["VLLM_USE_V2_MODEL_RUNNER"] == "1"

os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
if USES_V2:
    # V2 samples in Triton kernels, and no registry has Triton's CPU backend. Its interpreter runs
    # them instead (TRITON_INTERPRET=1), once vLLM has found a backend of that name.
    from triton.backends import backends

    backends["cpu"] = backends["nvidia"]


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """Runs `composimplex eval`, and keeps its engine, since a process can start only one."""
    import vllm

    folder, engines, start = tmp_path_factory.mktemp("eval"), [], vllm.LLM
    (folder / "task.jsonl").write_text('{"prompt": "The capital of France is", "answer": "Paris"}')
    coin = {"top_k": 2, "temperature": 1e6, "max_new_tokens": 1, "draws": "spread"}
    (folder / "engine_terms.py").write_text(
        "import libcomposimplex as csx\n"
        "square = csx.regularizer(sum_over_tokens=True)(lambda at: at.q)\n"
    )
    sparse = {"lambda": 9, "max_new_tokens": 1}
    experiment = {
        "model_name": MODEL,
        "benchmark": "CUSTOM",
        "data_file": "task.jsonl",
        "dtype": "float32",
        "stop_sequences": ["."],
        "sampler": {"max_new_tokens": 4},
        "custom_regularizers": {"custom": "engine_terms:square"},
        "decoders": {
            "greedy": "greedy",
            "best": "best_of_k",
            "coin": coin,
            "own": sparse | {"regularizers": ["custom"]},
            "steady": sparse | {"regularizers": ["quadratic"], "chooser": "gumbel"},
        },
        "run": {"num_samples": 2, "output_dir": f"{folder}/{{backend}}"},
        "evaluation": {
            "match": "contains",
            "metrics": ["pass_at_k", "support_size", "distinct_answers", "entropy"],
        },
        "vllm": OPTIONS,
    }
    (folder / "experiment.json").write_text(json.dumps(experiment))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vllm, "LLM", lambda **given: engines.append(start(**given)) or engines[0])
        assert main(["eval", str(folder / "experiment.json"), "--backend", "vllm"]) == 0
    assert engines[0].llm_engine.vllm_config.use_v2_model_runner == USES_V2
    return folder / "vllm", engines[0]


@pytest.fixture
def generate(evaluated):
    from vllm import SamplingParams

    def run(*requests):
        params = [
            SamplingParams(extra_args=config and {"composimplex": config}, **options)
            for config, options in requests
        ]
        return [each.outputs[0] for each in evaluated[1].generate([PROMPT] * len(params), params)]

    return run


def test_the_eval_command_runs_on_vllm(evaluated):
    summary = json.loads((evaluated[0] / "summary.json").read_text())
    metrics = summary["metrics"]
    assert summary["reference"] == "model"
    assert metrics["pass_at_1"]["greedy"]["value"] == 1
    assert metrics["support_size"]["best"]["value"] == 200
    assert metrics["distinct_answers"]["coin"]["value"] == 2
    own, steady = (metrics["entropy"][name]["value"] for name in ("own", "steady"))
    assert own == pytest.approx(steady, abs=1e-3) and own > 0.1
    assert '"text": " Paris", "tokens": 2' in (evaluated[0] / "results.jsonl").read_text()


def test_the_engine_samples_from_q_whatever_its_own_temperature(evaluated, generate):
    tokens = evaluated[1].get_tokenizer()(PROMPT, return_tensors="pt")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    log_q = model(**tokens).logits[0, -1].detach()
    csx.Decoder("best_of_k").solve(log_q)
    options = {"max_tokens": 1, "logprobs": 8}
    for output in generate(("best_of_k", options), ("best_of_k", {**options, "temperature": 0.3})):
        given = {token: each.logprob for token, each in output.logprobs[0].items()}
        assert len(given) >= 8
        assert given == pytest.approx({token: float(log_q[token]) for token in given}, abs=2e-3)


def test_requests_do_not_touch_each_other(generate):
    plain = {"max_tokens": 4, "seed": 1}
    alone, greedy = generate((None, plain), (None, {**plain, "temperature": 0}))
    with pytest.raises(Exception, match="did you mean"):
        generate(("temprature: 1", plain))
    with pytest.raises(Exception, match="outside the vocabulary of 49152"):
        generate(({"logit_bias": {50000: 1}}, plain))
    # More requests than slots, so that slots are reused.
    requests = [(config, plain) for config in ["greedy", None, "best_of_k", None, "greedy"]]
    # vLLM allows only the token "A", and then bans it as a word.
    masks = {"allowed_token_ids": [49], "bad_words": ["A"], "ignore_eos": True}
    requests.insert(1, ("best_of_k", plain | masks))
    outputs = generate(*requests)
    assert outputs[0].token_ids == outputs[5].token_ids == greedy.token_ids
    assert outputs[2].token_ids == outputs[4].token_ids == alone.token_ids != greedy.token_ids
    assert (outputs[1].text, outputs[1].stop_reason) == ("", "\uffff")


def test_the_penalties_see_the_generated_tokens(generate):
    # Token 49 is chosen until it has appeared twice.
    config = {"temperature": 0, "logit_bias": {49: 150}, "frequency_penalty": 100}
    [output] = generate((config, {"max_tokens": 3}))
    assert [token == 49 for token in output.token_ids] == [True, True, False]


def test_a_minimum_and_allowed_tokens_hold_in_the_request_or_in_the_config(generate):
    # Token 2 ends the text, and wins whenever it may.
    eager = {"temperature": 0, "logit_bias": {2: 150}}
    limits = {"min_tokens": 2, "allowed_token_ids": [2, 49]}
    outputs = generate((eager, limits), (eager | limits, {}), (eager | limits, {"min_tokens": 3}))
    assert [list(each.token_ids) for each in outputs] == [[49, 49, 2]] * 2 + [[49, 49, 49, 2]]


def test_gumbel_noise_follows_the_seed_and_the_step(generate):
    # At this temperature the logits hardly count, so the noise alone chooses.
    config = {"chooser": "gumbel", "temperature": 1e9, "allowed_token_ids": list(range(100, 200))}
    [output] = generate((config, {"seed": 5, "max_tokens": 4}))
    decoder, row = csx.Decoder(config), torch.zeros(49152)
    assert list(output.token_ids) == [decoder.sample(row, 5, step) for step in range(4)]


def test_n_samples_are_spread(evaluated):
    from vllm import SamplingParams

    # At this temperature q is a fair coin, so there are eight sequences of probability 1/8.
    options = {"composimplex": "{top_k: 2, temperature: 1e9}", "composimplex_spread": True}
    params = SamplingParams(n=8, max_tokens=3, ignore_eos=True, extra_args=options)
    [group] = evaluated[1].generate(PROMPT, params)
    assert len({tuple(each.token_ids) for each in group.outputs}) == 8


def test_unseeded_samples_that_the_library_draws_differ(evaluated, monkeypatch):
    from vllm import SamplingParams

    # Triton's interpreter cannot run vLLM's own top-p kernel, so vLLM takes its torch version.
    monkeypatch.setattr("vllm.v1.sample.ops.topk_topp_sampler.HAS_TRITON", False)
    options = {"composimplex": "{top_k: 50, temperature: 1e9}"}
    params = SamplingParams(n=4, max_tokens=5, top_p=0.999, ignore_eos=True, extra_args=options)
    groups = evaluated[1].generate([PROMPT] * 2, params)
    assert len({tuple(each.token_ids) for group in groups for each in group.outputs}) == 8


@pytest.mark.parametrize(
    "options",
    [
        {"composimplex": "mirostat: {version: 2, tau: 3, eta: 1}"},
        {"composimplex": "best_of_k", "composimplex_spread": [1, 4096]},
    ],
    ids=["mirostat", "spread"],
)
def test_state_survives_a_preemption(evaluated, options):
    from vllm import SamplingParams

    engine = evaluated[1].llm_engine
    params = SamplingParams(seed=3, max_tokens=6, ignore_eos=True, extra_args=options)
    engine.add_request("preempted", PROMPT, params)
    outputs = [output for _ in range(3) for output in engine.step()]
    assert engine.reset_prefix_cache(reset_running_requests=True)
    while engine.has_unfinished_requests():
        outputs += engine.step()
    [undisturbed] = evaluated[1].generate(PROMPT, params)
    assert outputs[-1].outputs[0].token_ids == undisturbed.outputs[0].token_ids
    assert len(undisturbed.outputs[0].token_ids) == 6
