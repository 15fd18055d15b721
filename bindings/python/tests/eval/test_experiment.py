import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from libcomposimplex import Decoder
from libcomposimplex.eval.decoders import make_entrants
from libcomposimplex.eval.engines.base import Codec
from libcomposimplex.eval.errors import EvalError
from libcomposimplex.eval.experiment import Experiment, load_experiment
from libcomposimplex.eval.metrics import choose_metrics
from libcomposimplex.eval.plan import completion_seed
from libcomposimplex.eval.tasks import make_task

AUTHORS_LAYOUT = """
model_name: some/model
benchmark: GPQA
dtype: bfloat16
chat_template: {enabled: true, enable_thinking: false}
sampler:
  max_new_tokens: 900
  temperature: 0.7
  support: {type: eta, eta_cutoff: 5e-4}
  regularizers: [{type: js_to_base, alpha: 0.25}, {type: coverage, alpha: 0.75, K: 6}]
run: {seed: 3, num_samples: 6, max_examples: 20, output_dir: "out/{backend}"}
evaluation: {num_workers: 2, timeout: 9, metrics: [sc_at_k, all_pass_at_6, pass_at_3, js_q_p]}
transformers: {max_model_len: 2048, batch_size: 6}
vllm: {gpu_memory_utilization: 0.8, max_num_seqs: 12, skip_tokenizer_init: true, batch_size: 2}
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "e.yaml").write_bytes(text.encode())
        return load_experiment(tmp_path / "e.yaml")

    return write_and_load


@pytest.mark.parametrize("text", [AUTHORS_LAYOUT, "\ufeff" + AUTHORS_LAYOUT.replace("\n", "\r\n")])
def test_the_authors_layout_loads(load, text):
    experiment = load(text)
    assert experiment.output_dir("vllm") == Path("out/vllm")
    assert experiment.chat_template.enable_thinking is False
    assert experiment.vllm.model_extra["max_num_seqs"] == 12
    (entrant,) = make_entrants(experiment)
    assert entrant.max_new_tokens == 900
    assert entrant.decoder.config == Decoder(AUTHORS_LAYOUT).config
    assert [metric.key for metric in choose_metrics(make_task(experiment), False)] == [
        *("sc_at_1", "sc_at_2", "sc_at_4", "sc_at_6"),
        *("all_pass_at_6", "pass_at_3", "pass_at_3_first", "js_q_p"),
    ]


def test_the_examples_load(repository):
    paths = sorted((repository / "examples" / "experiments").glob("*.yaml"))
    assert [len(make_entrants(load_experiment(path))) for path in paths] == [8, 5, 3]


def test_the_arithmetic_task_is_what_its_script_prints(repository):
    script = repository / "examples" / "experiments" / "arithmetic.py"
    printed = subprocess.check_output([sys.executable, script], text=True)
    assert printed == script.with_suffix(".jsonl").read_text()


def test_decoders_override_the_sampler_and_the_baseline_comes_first(load):
    experiment = load("""
model_name: m
sampler: {Top-K: 5, temperature: 0.3, max_new_tokens: 7}
decoders: {a: {top_k: null, max_new_tokens: 9}, b: best_of_k, 3: }
evaluation: {baseline: b}
""")
    b, a, three = make_entrants(experiment)
    assert [each.name for each in (b, a, three)] == ["b", "a", "3"]
    assert (a.max_new_tokens, b.max_new_tokens) == (9, 7)
    assert a.decoder.config == Decoder("temperature: 0.3").config
    assert b.decoder.config == Decoder("best_of_k").config


@pytest.mark.parametrize(
    ("sampler", "own", "expected"),
    [
        ("{temperature: 1}", "greedy", "greedy"),
        ("{temperature: 1, xtc: 1, dynamic_temperature: 1, support: typical}", "greedy", "greedy"),
        ("{mirostat: 2, logit_bias: {3: 1}}", "greedy", "{preset: greedy, logit_bias: {3: 1}}"),
        ("{support: eta, regularizers: [js], optimizer: {lr: 1}}", "best_of_k", "best_of_k"),
        ("{min_p: 0.1, K: 4, solver: exact}", "best_of_k", "{preset: best_of_k, K: 4, solver: exact}"),
        ("{temperature: 1}", "{preset: best_of_k, temperature: 2}", "{preset: best_of_k, temperature: 2}"),
        ("{preset: best_of_k, temperature: 1}", "{}", "{preset: best_of_k, temperature: 1}"),
    ],
)  # fmt: skip
def test_a_presets_keys_replace_the_samplers(load, sampler, own, expected):
    (entrant,) = make_entrants(load(f"model_name: m\nsampler: {sampler}\ndecoders: {{a: {own}}}"))
    assert entrant.decoder.config == Decoder(expected).config


def test_a_prompt_starts_as_the_tokenizer_starts_it(tiny_model, model_with_start):
    def encoded(model, prompt="12", **keys):
        experiment = Experiment(model_name=model, **keys)
        return Codec(experiment, experiment.transformers).encode(prompt)

    assert encoded(model_with_start) == encoded(model_with_start, "{12") == (7, 1, 2)
    assert encoded(model_with_start, add_bos_token=False) == encoded(tiny_model) == (1, 2)


def test_another_tools_settings_take_overrides(load, tmp_path, tiny_model):
    shutil.copytree(tiny_model, tmp_path / "model")
    (tmp_path / "model" / "generation_config.json").write_text('{"do_sample": true, "top_k": 3}')
    (tmp_path / "request").write_text('{"temperature": 0.3, "stream": true}')
    own, mixed, request, dry = make_entrants(
        load(f"""
model_name: {tmp_path / "model"}
sampler: {{dialect: transformers, settings: model, max_new_tokens: 7}}
decoders:
  own: {{}}
  mixed: {{regularizers: [kl, coverage], sweep: {{alpha: [0.25]}}}}
  request: {{dialect: vllm, settings: request}}
  dry: {{dialect: llama.cpp, settings: {{dry_multiplier: 1, dry_sequence_breakers: ["\\n"]}}}}
""")
    )
    assert own.max_new_tokens == 7
    assert [rule["value"] for rule in own.decoder.config["support"]] == [3]
    assert mixed.decoder.config["support"] == own.decoder.config["support"]
    assert [term["alpha"] for term in mixed.decoder.config["regularizers"]] == [0.75, 0.25]
    assert request.decoder.config["temperature"] == 0.3
    assert sorted(dry.decoder.config["dry"]["breakers"]) == [[4], [8]]


def test_a_sweep_makes_the_decoders_one_would_write(load):
    entrants = make_entrants(
        load("""
model_name: m
sampler:
  regularizers: [{type: kl, alpha: 0.375}, {type: js, alpha: 0.125}, {type: coverage, alpha: 0.5}]
  sweep: {lambda: [0.5, 2], alpha: [0, 0.75]}
""")
    )
    assert [entrant.name for entrant in entrants] == [
        *("lambda=0.5 alpha=0", "lambda=0.5 alpha=0.75", "lambda=2 alpha=0", "lambda=2 alpha=0.75")
    ]
    configs = [entrant.decoder.config for entrant in entrants]
    assert [config["lambda"] for config in configs] == [0.5, 0.5, 2, 2]
    assert [term["alpha"] for term in configs[0]["regularizers"]] == [0.75, 0.25]
    assert [term["alpha"] for term in configs[3]["regularizers"]] == [0.1875, 0.0625, 0.75]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run: {num_sample: 2}", 'run: unknown key "num_sample"; did you mean "num_samples"?'),
        ("run: {num_samples: 0}", "run.num_samples: Input should be greater than 0, but is 0"),
        ("run: {}\nrun: {}", 'the key "run" is repeated\n  line 3'),
        ("benchmark:\xa0CUSTOM\nrun: {}", r"Line 2 has a special space, '\xa0'"),
        ("run:\n\xa0\xa0seed: 1", r"Line 3 has a special space, '\xa0'"),
        ("run:\n\tseed: 1", r"found character '\t'"),
        ("run: {seed: 1", "invalid YAML: while parsing a flow mapping\n  line 2"),
        ("run: {output_dir: '{engine}'}", "run.output_dir may hold {backend}"),
        ("benchmark: MATH500", 'unknown benchmark "MATH500"; did you mean "MATH"?'),
        ("benchmark: livecodebench-v6", "--allow-code-execution"),
        ("decoders: {a: {top_p: 2}}", "decoders.a: top_p must be"),
        ("sampler: {dialect: vllm}", "sampler: another tool's settings need `dialect`"),
        ("sampler: {dialect: vllm, settings: model}", "in the dialect transformers"),
        ("sampler: {dialect: vllm, settings: none.json}", "none.json"),
        ("sampler: {dialect: ollama, settings: {}}", "ollama"),
        ("sampler: {max_new_tokens: -1}", "sampler.max_new_tokens: Input should be greater"),
        ("sampler: {sweep: {alpha: [0.5]}}", "two or more regularizers"),
        ("sampler: {sweep: {lambda: [1, 1.0]}}", 'two decoders are named "lambda=1"'),
        ("sampler: {sweep: {lamda: [1]}}", 'did you mean "lambda"?'),
        ("evaluation: {baseline: x}", 'unknown evaluation.baseline "x"'),
        ("evaluation: {match: exact}", "evaluation.match is for CUSTOM"),
        ("evaluation: {metrics: [entrpy]}", 'did you mean "entropy"?'),
        ("evaluation: {metrics: [pass_at_2]}", "from 1 to run.num_samples, which is 1"),
        ("evaluation: {metrics: [hard_pass_at_1]}", "is for LIVECODEBENCH_V6"),
        ("benchmark: custom\nevaluation: {match: contains, metrics: [sc_at_k]}", "match: exact"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(EvalError) as error:
        experiment = load(f"model_name: m\n{text}")
        experiment.output_dir("vllm")
        make_entrants(experiment)
        choose_metrics(make_task(experiment), False)
    assert message in str(error.value)


def test_seeds_stay_as_stored_runs_have_them():
    assert completion_seed(0, "1", 0) == 4538965889241461
    seeds = {completion_seed(s, p, n) for s in range(3) for p in ("1", "11") for n in range(12)}
    assert len(seeds) == 3 * 2 * 12
