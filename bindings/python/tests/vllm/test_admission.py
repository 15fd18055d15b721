"""What the front end refuses, and what it leaves in the caller's parameters."""

from types import FunctionType, SimpleNamespace

import pytest
from simulation import END, V2Runner, front_end, request

import libcomposimplex as csx
from libcomposimplex.vllm import FAILED, DecoderProcessor

BANS = {"logit_bias": {5: "-inf", 6: "-inf"}}


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("temprature: 1", {}, "did you mean"),
        (["best_of_k"], {}, "not list"),
        ("config.yaml", {}, "config.yaml"),
        ({"backend": "gpu"}, {}, "backend"),
        ({"sampler": {"Backend": "cpu"}}, {}, "backend"),
        ({"threads": 64}, {}, "threads"),
        ({"preset": "best_of_k", "support": "full", "optimizer": {"steps": 999}}, {}, "work"),
        ("regularizers: [kl, custom]", {}, "custom"),
        ("best_of_k", {"temperature": 0}, "mode of q"),
        ({"logit_bias": {1000000: 1}}, {}, "1000000, outside the vocabulary of 49152"),
        ({"logit_bias": {49152: 1}}, {}, "49152, outside"),
        (BANS, {"allowed_token_ids": [5, 6, 6]}, "masked"),
        ({"allowed_token_ids": [4]}, {"allowed_token_ids": [5]}, "no token in common"),
        ({**BANS, "allowed_token_ids": [4, 5]}, {"allowed_token_ids": [5, 7]}, "masked"),
        ({"allowed_token_ids": [END], "min_tokens": 1}, {}, "no first token"),
        ({"guidance": 1}, {}, "`guidance` .* second row"),
        ({"regularizers": ["kl"], "base_distribution": "second_row"}, {}, "second row"),
        ({"chooser": "gumbel"}, {"spread": True}, "gumbel"),
        pytest.param("best_of_k" + " " * 2**16, {"top_k": 5}, "65536", id="too long"),
    ],
)
def test_a_bad_request_is_refused(runner, config, options, message):
    with pytest.raises(ValueError, match=message):
        runner.admit(request(config, **options))


def test_what_only_just_works_is_admitted(runner):
    assert runner.admit(request({"logit_bias": {49151: 1, 0: "-inf"}}))
    assert runner.admit(request(BANS, allowed_token_ids=[5, 6, 7]))
    assert runner.admit(request("greedy", temperature=0))
    assert runner.admit(request({"allowed_token_ids": [9, 40000]}, allowed_token_ids=[5, 40000]))
    assert runner.admit(request(BANS, allowed_token_ids=list(range(5, 49152))))
    assert runner.admit(request("top_k: 5 # tuned on the GPU box, \\ and all"))
    assert runner.admit(request({"regularizers": ["kl", "coverage"]}))


def test_the_vocabulary_is_the_operators_or_else_a_generous_one(monkeypatch):
    DecoderProcessor.validate_params(request({"logit_bias": {300000: 1}}))
    with pytest.raises(ValueError, match="1000000"):
        DecoderProcessor.validate_params(request({"logit_bias": {1000000: 1}}))
    monkeypatch.setenv("COMPOSIMPLEX_VLLM_VOCAB", "49000")
    with pytest.raises(ValueError, match="vocabulary of 49000"):
        V2Runner().admit(request({"logit_bias": {49100: 1}}))


def test_the_operators_cap_is_on_the_config_and_vllms_filters_together(monkeypatch):
    runner, config = V2Runner(), {"regularizers": ["js"]}
    work = csx.Decoder(config).needs(49152).work
    monkeypatch.setenv("COMPOSIMPLEX_VLLM_MAX_WORK", str(work))
    assert runner.admit(request(config))
    monkeypatch.setenv("COMPOSIMPLEX_VLLM_MAX_WORK", str(work - 1))
    with pytest.raises(ValueError, match=f"asks for {work} .* allows {work - 1}"):
        runner.admit(request(config))
    assert runner.admit(request(config, top_k=5))


def test_our_own_draw_is_refused_where_it_would_defeat_the_engines_settings(runner, monkeypatch):
    config = front_end().vllm_config
    assert runner.admit(request("best_of_k", top_p=0.9, logprobs=1))
    monkeypatch.setattr(config.model_config, "logprobs_mode", "processed_logprobs")
    with pytest.raises(ValueError, match="top_p without skip_clone=True .* processed logprobs"):
        runner.admit(request("best_of_k", top_p=0.9, logprobs=1))
    assert runner.admit(request("best_of_k", top_p=0.9, logprobs=1, skip_clone=True))
    assert runner.admit(request("best_of_k", top_k=9, logprobs=1))

    monkeypatch.setattr(config, "watermark_config", SimpleNamespace(enforce=False))
    with pytest.raises(ValueError, match="no watermark"):
        runner.admit(request("best_of_k", min_p=0.1))
    assert runner.admit(request("best_of_k", min_p=0.1, watermarking=False))
    monkeypatch.setattr(config, "watermark_config", SimpleNamespace(enforce=True))
    with pytest.raises(ValueError, match="this engine enforces"):
        runner.admit(request("best_of_k", min_p=0.1, watermarking=False))


def test_parameters_can_be_used_again(runner):
    stops = ["."]
    params = request("best_of_k", stop=stops, top_p=0.9, skip_clone=True)
    first, again = (runner.admit(params)[0].params for _ in range(2))
    assert first == again and again.stop == [".", FAILED] and stops == ["."]
    params.extra_args = None
    assert runner.admit(params)[0].params.stop == ["."]


def test_no_stop_string_is_added_where_vllm_allows_none(runner, monkeypatch):
    assert runner.admit(request("best_of_k", detokenize=False))[0].params.stop == []
    assert runner.admit(request("best_of_k"), resumable=True)[0].params.stop == []
    monkeypatch.setattr(front_end().model_config, "skip_tokenizer_init", True)
    assert runner.admit(request("best_of_k"))[0].params.stop == []


def test_a_misspelt_option_is_refused(runner):
    params = request()
    params.extra_args = {"composimplex_sprad": True}
    with pytest.raises(ValueError, match="unknown option 'composimplex_sprad'"):
        runner.admit(params)


def test_the_engine_is_found_whatever_its_methods_are_called_or_else_missed_aloud():
    def call(self, params):
        self.validate(params)

    renamed = FunctionType(call.__code__, {"__name__": "vllm.moved"})
    owner = SimpleNamespace(validate=DecoderProcessor.validate_params)
    params = request({"logit_bias": {50000: 1}})
    with pytest.raises(ValueError, match="cannot find the engine's config"):
        renamed(owner, params)
    owner.vllm_config = front_end().vllm_config
    with pytest.raises(ValueError, match="vocabulary of 49152"):
        renamed(owner, params)


def test_an_engine_that_cannot_be_served_does_not_start(runner, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("VLLM_USE_RUST_FRONTEND", "1")
        with pytest.raises(ValueError, match="Rust front end"):
            type(runner)()
    parallel = front_end().vllm_config.parallel_config
    monkeypatch.setattr(parallel, "enable_batch_sharded_sampling", True)
    with pytest.raises(ValueError, match="batch-sharded"):
        type(runner)()
