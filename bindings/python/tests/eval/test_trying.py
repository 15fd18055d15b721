"""Trying one more decoder: adding it to a stored run, sweeps, and prompts that are chats."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import yaml

from libcomposimplex import Decoder
from libcomposimplex.eval.decoders import make_entrants
from libcomposimplex.eval.engines.transformers import TransformersEngine
from libcomposimplex.eval.errors import EvalError
from libcomposimplex.eval.experiment import Experiment
from libcomposimplex.eval.tasks.base import Problem

RESULTS = Path("out/results.jsonl")


def texts(path=RESULTS):
    records = map(json.loads, path.read_text().splitlines())
    return {(r["decoder"], r["problem"], r["sample"]): r["text"] for r in records if "text" in r}


def reported(folder="out"):
    return list(json.loads(Path(folder, "summary.json").read_text())["draws"])


@pytest.fixture
def experiment(tiny_experiment):
    tiny_experiment["run"]["max_examples"] = 3
    return {**tiny_experiment, "decoders": {"a": {}}}


@pytest.fixture
def generated(monkeypatch):
    """The temperature of each completion that the engine is asked for."""
    asked, generate = [], TransformersEngine.generate

    def spy(engine, decoder, drafts):
        asked.extend([decoder.config["temperature"]] * len(drafts))
        return generate(engine, decoder, drafts)

    monkeypatch.setattr(TransformersEngine, "generate", spy)
    return asked


@pytest.mark.parametrize("draws", ["independent", "spread", "distinct"])
def test_only_the_added_decoder_is_generated(evaluate, experiment, generated, draws):
    assert evaluate(experiment)[0] == 0
    before = RESULTS.read_bytes()
    experiment["decoders"]["b"] = {"temperature": 2, "draws": draws}
    assert evaluate(experiment)[0] == 0
    assert generated == [1] * 12 + [2] * 12 and reported() == ["a", "b"]
    grown = RESULTS.read_bytes()
    assert grown.startswith(before)
    assert evaluate(experiment)[0] == 0 and RESULTS.read_bytes() == grown

    assert evaluate({**experiment, "run": experiment["run"] | {"output_dir": "anew"}})[0] == 0
    assert texts() == texts(Path("anew/results.jsonl"))
    experiment["decoders"]["b"]["temperature"] = 3
    status, printed = evaluate(experiment)
    assert status == 1 and "decoders.b.temperature: was 2, is now 3" in printed
    assert "a new name" in printed


def test_a_decoder_that_is_left_out_keeps_its_completions(evaluate, experiment, generated):
    assert evaluate(experiment)[0] == 0
    assert evaluate({**experiment, "decoders": {"b": "greedy"}})[0] == 0 and reported() == ["b"]
    assert evaluate({**experiment, "decoders": {"a": "greedy"}})[0] == 1
    assert evaluate({**experiment, "decoders": {"b": "greedy", "a": {}}})[0] == 0
    assert reported() == ["b", "a"] and len(generated) == 24


def test_a_decoder_may_change_until_it_has_a_completion(evaluate, experiment):
    experiment["decoders"]["b"] = {"logit_bias": {999: 1}}
    assert evaluate(experiment)[0] == 1 and len(texts()) == 12
    experiment["decoders"]["b"] = {"logit_bias": {1: 99}}
    assert evaluate(experiment)[0] == 0 and texts()["b", "1", 0] == "11"
    assert evaluate(experiment, "--report-only")[0] == 0


def test_a_run_of_release_1_1_takes_another_decoder(evaluate, model_with_start, generated):
    shutil.copytree(Path(__file__).with_name("stored-1.1"), ".", dirs_exist_ok=True)
    before = json.loads(Path("summary.json").read_text())["metrics"]["entropy"]
    experiment = yaml.safe_load(Path("experiment.yaml").read_text())
    experiment["decoders"]["new"] = "greedy"
    assert evaluate(experiment)[0] == 0 and generated == [0] * 6
    after = json.loads(Path("summary.json").read_text())["metrics"]["entropy"]
    assert after.pop("new")["value"] == 0 and after == before
    experiment["run"]["num_samples"] = 4
    assert "distinct.group_size: was 3, is now 4" in evaluate(experiment)[1]


def entrants(text):
    return make_entrants(Experiment.model_validate(yaml.safe_load(f"model_name: m\n{text}")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "sampler: {top_k: 9, sweep: {lambda: [2], Top-K: [3, null], temperature: [0.5]}}",
            {
                "top_k=3 temperature=0.5 lambda=2": "{top_k: 3, temperature: 0.5, lambda: 2}",
                "top_k=null temperature=0.5 lambda=2": "{temperature: 0.5, lambda: 2}",
            },
        ),
        (
            "sampler: {temperature: 2, sweep: {preset: [greedy, best_of_k]}}",
            {"preset=greedy": "greedy", "preset=best_of_k": "best_of_k"},
        ),
        (
            "sampler: {sweep: {regularizers: [[kl, js]], alpha: [0.25], xtc: [{probability: 1}]}}",
            {
                "regularizers=[kl,js] xtc={probability:1} alpha=0.25":
                    "{xtc: 1, regularizers: [{type: kl, alpha: 0.75}, {type: js, alpha: 0.25}]}",
            },
        ),
        (
            "decoders: {a: {preset: best_of_k, sweep: {optimizer.lr: [2e-1], K: [4]}}}",
            {"a optimizer.lr=2e-1 k=4": "{preset: best_of_k, optimizer: {lr: 0.2}, K: 4}"},
        ),
        (
            "sampler: {preset: best_of_k, K: 4, sweep: {regularizers.1.top_m: [2]}}",
            {
                "regularizers.1.top_m=2": "{preset: best_of_k, K: 4, "
                "regularizers: [kl, {type: coverage, weight_mode: topm_l2, top_m: 2}]}",
            },
        ),
        (
            "sampler: {support: top_p, logit_bias: {3: 1, 4: 1}, sweep: {support.value: [0.5], logit_bias.3: [2]}}",
            {
                "support.value=0.5 logit_bias.3=2":
                    "{support: {type: top_p, value: 0.5}, logit_bias: {3: 2, 4: 1}}",
            },
        ),
    ],
)  # fmt: skip
def test_a_sweep_takes_any_key(text, expected):
    made = {each.name: each.decoder.config for each in entrants(text)}
    assert made == {name: Decoder(config).config for name, config in expected.items()}


def test_a_sweep_takes_the_experiments_own_keys():
    made = entrants("sampler: {sweep: {draws: [spread], max_new_tokens: [3, 4]}}")
    assert [(each.name, each.max_new_tokens, each.draws) for each in made] == [
        ("max_new_tokens=3 spread", 3, "spread"),
        ("max_new_tokens=4 spread", 4, "spread"),
    ]


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ("sweep: {top_k: 3}", 'sampler.sweep: "top_k" needs a list of values'),
        ("sweep: {top_p: [0.5, 2]}", "top_p must be"),
        ("sweep: {sweep: [{}]}", "cannot hold another"),
        ("sweep: {optimizer.rl: [1]}", '"rl" in optimizer'),
        ("regularizers: [kl], sweep: {regularizers.1.K: [1]}", "regularizers has 1 items"),
        ("top_k: 3, sweep: {top_k.value: [1]}", "write top_k as a mapping"),
        ("top_k: 3, sweep: {support.0.value: [1]}", "to give its `support`"),
    ],
)
def test_a_mistake_in_a_sweep_is_named(sampler, message):
    with pytest.raises(EvalError, match=message):
        entrants(f"sampler: {{{sampler}}}")


CHAT = [{"role": "system", "content": "1"}, {"role": "user", "content": "2 2"}]
TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'tool' %}{{ raise_exception('no tools') }}{% endif %}"
    "{{ m.content }}{{ '.' if m.role == 'system' else '}' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '{' }}{% endif %}"
)


@pytest.fixture
def chat_experiment(experiment, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "chat")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return {**experiment, "model_name": str(folder)}


def write_task(*prompts):
    rows = (json.dumps({"prompt": prompt, "answer": 1}) + "\n" for prompt in prompts)
    Path("task.jsonl").write_text("".join(rows))


def test_messages_go_through_the_chat_template(evaluate, chat_experiment):
    write_task(CHAT, CHAT[1:])
    assert evaluate(chat_experiment)[0] == evaluate(chat_experiment, name="tune")[0] == 0
    write_task("1.2 2}{", "2 2}{")
    chat_experiment["run"]["output_dir"] = "as text"
    assert evaluate(chat_experiment)[0] == 0

    def entropies(folder):
        records = map(json.loads, Path(folder, "results.jsonl").read_text().splitlines())
        return [(each["text"], each["distribution"]) for each in records if "text" in each]

    assert entropies("out") == entropies("as text")


def test_a_chat_that_the_model_cannot_take_is_named(evaluate, chat_experiment, tiny_model):
    write_task("1", [{"role": "tool", "content": "1"}])
    printed = evaluate(chat_experiment)[1]
    assert 'problem "2": the chat template of' in printed and "no tools" in printed
    assert "has no chat template" in evaluate({**chat_experiment, "model_name": tiny_model})[1]


@pytest.mark.parametrize("field", ["prompt", "messages"])
def test_messages_are_read_as_people_save_them(load_task, tmp_path, field):
    parts = [
        CHAT[0] | {"name": None},
        {"content": [{"type": "text", "text": "2 2"}], "role": "user"},
    ]
    found = [load_task("CUSTOM", [{field: chat, "answer": 1}])[1] for chat in (CHAT, parts)]
    with (tmp_path / "written.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[field, "answer"], [json.dumps(CHAT), 1]])
    found.append(load_task("CUSTOM", (tmp_path / "written.csv").read_bytes(), "task.csv")[1])
    assert found == [[Problem("1", CHAT, ["1"])]] * 3


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            {"prompt": [{"from": "human"}]},
            '"prompt" needs a "role" and a text "content" in message 1',
        ),
        ({"prompt": [*CHAT, {"role": "user", "content": [{"image_url": "x"}]}]}, "message 3"),
        ({"messages": [*CHAT, {"role": "assistant", "content": "1"}]}, "ends with the assistant's"),
        ({"messages": "Hello"}, '"messages" is no list of messages'),
        ({"prompt": CHAT[1]}, "is no list of messages"),
    ],
)
def test_a_mistake_in_messages_is_named(load_task, row, message):
    with pytest.raises(EvalError, match=f"line 1: .*{message}"):
        load_task("CUSTOM", [{**row, "answer": 1}])
