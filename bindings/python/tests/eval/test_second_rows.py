"""Decoders that read a second row, and `chooser: gumbel`, in `eval` and `tune`."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers

from libcomposimplex import Decoder

RESULTS = Path("out/results.jsonl")


@pytest.fixture(scope="module")
def amateur(tiny_model, tmp_path_factory):
    """It has that model's tokens, other weights, other padding and a shorter context."""
    folder = shutil.copytree(tiny_model, tmp_path_factory.mktemp("second") / "model")
    config = transformers.AutoConfig.from_pretrained(
        folder, vocab_size=16, max_position_embeddings=9
    )
    torch.manual_seed(1)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def experiment(tiny_experiment):
    tiny_experiment["run"]["max_examples"] = 3
    tiny_experiment["sampler"]["max_new_tokens"] = 4
    return tiny_experiment


def completions(name="sampler"):
    records = map(json.loads, RESULTS.read_text().splitlines())
    return [each for each in records if each.get("decoder") == name and "text" in each]


def guided_greedily(first, second, prompt, second_prompt):
    tokenizer = transformers.AutoTokenizer.from_pretrained(first)
    models = [transformers.AutoModelForCausalLM.from_pretrained(name) for name in (first, second)]
    output = []
    while len(output) < 4 and 0 not in output and "\n" not in tokenizer.decode(output):
        z, r = (
            model(torch.tensor([tokenizer.encode(text) + output])).logits[0, -1, :10]
            for model, text in zip(models, (prompt, second_prompt))
        )
        output.append(int((z + 3 * (z - r)).argmax()))
    return tokenizer.decode(output, skip_special_tokens=True).partition("\n")[0], len(output)


@pytest.mark.parametrize("draws", ["independent", "spread", "distinct"])
@pytest.mark.parametrize(
    ("is_other", "template"), [(True, None), (False, "{ {prompt}"), (True, ".")]
)
def test_the_second_row_follows_the_output(
    evaluate, experiment, amateur, is_other, template, draws
):
    source = {"model_name": amateur if is_other else None, "prompt": template}
    experiment["sampler"] |= {"temperature": 0, "guidance": 3, "second_row": source, "draws": draws}
    assert evaluate(experiment)[0] == 0
    first = experiment["model_name"]
    for prompt, found in zip(
        ("12", "11", "122"), sorted(completions(), key=lambda c: c["problem"])[::4], strict=True
    ):
        second_prompt = (template or "{prompt}").replace("{prompt}", prompt)
        expected = guided_greedily(first, amateur if is_other else first, prompt, second_prompt)
        assert (found["text"], found["tokens"]) == expected


def test_its_source_is_stored_only_where_it_is_read(evaluate, experiment, amateur):
    experiment["sampler"] |= {"second_row": {"model_name": amateur}, "sweep": {"guidance": [0, 1]}}
    assert evaluate(experiment)[0] == evaluate(experiment, "--report-only")[0] == 0
    experiment["sampler"]["second_row"]["prompt"] = "1"
    printed = evaluate(experiment)[1]
    assert "guidance=1.second_row.prompt: was null" in printed and "guidance=0" not in printed


def test_a_completion_ends_with_the_second_models_context(evaluate, experiment, amateur):
    source = {"model_name": amateur, "prompt": "1" * 7}
    experiment["sampler"] |= {"guidance": 1, "second_row": source, "logit_bias": {1: 99}}
    assert evaluate(experiment)[0] == 0
    assert {(each["text"], each["finish"]) for each in completions()} == {("11", "length")}


def test_tune_gives_each_decoder_its_second_row(evaluate, experiment, amateur):
    del experiment["run"]["max_examples"]
    experiment["transformers"]["max_model_len"] = 64

    def found(**changes):
        assert evaluate({**experiment, **changes}, name="tune")[0] == 0
        summary = json.loads(Path("out/tune/summary.json").read_text())
        return {name: summary["decoders"][at] for name, at in summary["own"].items()}

    # With a guidance of -1, the scores are the second model's alone. These bounds cut no token.
    plain = {"a": {}, "b": {"mirostat": {"tau": 90}}, "c": {"no_repeat_ngram": 40}}
    guidance = {"guidance": -1, "second_row": {"model_name": amateur}}
    guided = found(decoders={name: own | guidance for name, own in plain.items()} | {"first": {}})
    alone = found(model_name=amateur)["sampler"]["pass_at_1"]
    assert [guided[name]["pass_at_1"] for name in plain] == pytest.approx([alone] * 3, rel=1e-3)
    assert guided["first"]["pass_at_1"] != pytest.approx(alone, rel=0.1)
    assert guided["a"]["config"]["second_row"] == {"model_name": amateur}


def test_gumbel_noise_draws_from_q(evaluate, experiment):
    experiment["sampler"]["max_new_tokens"] = 1
    experiment["decoders"] = {"plain": {}, "steady": {"chooser": "gumbel"}}
    assert evaluate(experiment)[0] == 0
    name = experiment["model_name"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    for steady, plain in zip(completions("steady"), completions("plain"), strict=True):
        assert steady["against_model"] == pytest.approx(plain["against_model"])
        prompt = tokenizer.encode(("12", "11", "122")[int(steady["problem"]) - 1])
        row = model(torch.tensor([prompt])).logits[0, -1, :10]
        token = Decoder("chooser: gumbel").sample(row, steady["seed"])
        assert steady["text"] == tokenizer.decode([token], skip_special_tokens=True).split("\n")[0]
    assert [each["text"] for each in completions("steady")] != [
        c["text"] for c in completions("plain")
    ]


def test_tune_takes_gumbel_noise_for_q_and_leaves_it_out_of_spread_draws(evaluate, experiment):
    # Nothing that the search tries has this bias, so one of these two wins.
    experiment["sampler"]["max_new_tokens"] = 1
    experiment["run"] = {"output_dir": "out"}
    right = {"logit_bias": {1: 3000, 2: 3000}, "temperature": 100}
    experiment["decoders"] = {"base": {}, "steady": {**right, "chooser": "gumbel"}, "plain": right}
    assert evaluate(experiment, "-k", "2", name="tune")[0] == 0
    summary = json.loads(Path("out/tune/summary.json").read_text())
    steady, plain = (summary["decoders"][summary["own"][name]] for name in ("steady", "plain"))
    assert steady["pass_at_k_independent"] == plain["pass_at_k_independent"]
    choosers = [Decoder(f"out/tune/{n}.json").config["chooser"] for n in ("independent", "spread")]
    assert choosers == [{"type": "gumbel"}, {"type": "multinomial"}]
    assert summary["choices"]["spread"]["tuned"] == summary["own"]["steady"]


@pytest.mark.parametrize(
    ("sampler", "flags", "message"),
    [
        ({"guidance": 1}, [], "needs `second_row` with a `model_name` or a `prompt`"),
        ({"base_distribution": "second_row", "second_row": {}}, [], "needs `second_row`"),
        ({"second_row": {"prompt": "1"}}, [], "a second_row that no decoder reads"),
        ({"guidance": 1, "second_row": {"model": "x"}}, [], 'did you mean "model_name"?'),
        ({"guidance": 1, "second_row": {"prompt": ""}}, [], 'prompt for problem "1" is empty'),
        ({"guidance": 1, "second_row": {"prompt": "1" * 2048}}, [], "leave no room"),
        ({"guidance": 1, "second_row": {"prompt": ["1"]}}, [], 'second_row.prompt: needs a "role"'),
        ({"guidance": 1, "second_row": {"prompt": "1"}}, ["--backend", "vllm"], "needs --backend"),
        (
            {"guidance": 1, "second_row": {"model_name": "HuggingFaceTB/SmolLM2-135M-Instruct"}},
            [],
            "has other tokens than the first model",
        ),
        ({"chooser": "gumbel", "draws": "spread"}, [], "cannot use `chooser: gumbel`"),
    ],
)
def test_a_mistake_is_named(evaluate, experiment, sampler, flags, message):
    status, printed = evaluate({**experiment, "sampler": sampler}, *flags)
    assert status == 1 and message in printed
