"""Other tools' settings, and breakers made from text."""

import json
import pickle

import numpy as np
import pytest

import libcomposimplex as csx

PIECES = ["a", "b", "c", b"\n", "x\ny", "a#", "#", "##", b"\0", ""]


def test_settings_are_a_dict_text_or_a_file(tmp_path):
    text = '{"do_sample": true, "temperature": 0.7, "eos_token_id": [1, 2]}'
    path = tmp_path / "generation_config.json"
    path.write_text(text, encoding="utf-8-sig")
    decoder = csx.Decoder.from_settings("transformers", {"do_sample": True, "temperature": 0.7})
    assert decoder.needs(1000).best_tokens == 50
    for settings in (text, path, str(path)):
        assert csx.Decoder.from_settings("transformers", settings).config == decoder.config
    assert pickle.loads(pickle.dumps(decoder)).config == decoder.config


def test_overrides_replace_the_translations_keys():
    decoder = csx.Decoder.from_settings("vllm", {"top_k": 7}, {"regularizers": ["kl", "coverage"]})
    assert [term["type"] for term in decoder.config["regularizers"]] == ["kl_to_base", "coverage"]
    assert decoder.needs(1000).best_tokens == 7


def test_vllms_presence_penalty_skips_the_prompt():
    logits = np.zeros(2, np.float32)
    decoder = csx.Decoder.from_settings("openai", {"presence_penalty": 1.5})
    decoder.solve(logits, history=[0], prompt_length=1)
    assert np.exp(logits) == pytest.approx([0.5, 0.5])


def test_a_sequence_bias_may_be_a_dict_of_tuples():
    settings = {"sequence_bias": {(1, 2): -3.0, (np.int64(4),): -np.inf}}
    config = csx.Decoder.from_settings("transformers", settings).config
    assert config["sequence_bias"] == [{"tokens": [1, 2], "bias": -3}]
    assert config["banned_sequences"] == [[4]]


def test_a_bias_may_be_text_beside_the_pieces():
    settings = {"logit_bias": [["ab", 1], ["c", False]]}
    decoder = csx.Decoder.from_settings(
        "llama.cpp", settings, pieces=PIECES, tokenize=lambda text: [byte - 97 for byte in text]
    )
    assert decoder.config["logit_bias"] == {"0": 1, "1": 1, "2": "-inf"}


def test_rows_may_be_wider_than_the_pieces():
    decoder = csx.Decoder.from_settings("vllm", {"logit_bias": {"120": 1}}, pieces=PIECES)
    assert decoder.config["logit_bias"] == {"120": 1}


def test_a_request_may_hold_an_image_and_half_of_a_character():
    request = {"messages": [{"content": ["cut \ud83d", "A" * 2**21]}], "top_k": 7}
    for settings in (request, json.dumps(request, ensure_ascii=False)):
        assert csx.Decoder.from_settings("openai", settings).needs(1000).best_tokens == 7


def test_a_refusal_names_the_file_and_the_setting(tmp_path):
    path = tmp_path / "generation_config.json"
    path.write_text('{"guidance_scale": 3}')
    with pytest.raises(csx.ConfigError, match=r"generation_config\.json: .*guidance_scale"):
        csx.Decoder.from_settings("transformers", path)
    with pytest.raises(csx.Error, match=r"llama\.cpp"):
        csx.Decoder.from_settings("ollama", {})


def test_breakers_are_made_from_text():
    assert sorted(csx.dry_breakers(["\n"], PIECES)) == [[3], [4]]
    assert [5, 7] in csx.dry_breakers(["###"], PIECES)
    assert [5, 6, 6] in csx.dry_breakers(["###"], PIECES, lambda rest: [6] * len(rest))
    assert csx.dry_breakers([], PIECES) == []
    with pytest.raises(TypeError, match="list of strings"):
        csx.dry_breakers("###", PIECES)
    with pytest.raises(ZeroDivisionError):
        csx.dry_breakers(["###"], PIECES, lambda rest: 1 / 0)


def test_llama_cpps_breakers_are_read_with_the_pieces():
    settings = {"dry_multiplier": 0.8, "dry_sequence_breakers": ["\n"]}
    imported = csx.Decoder.from_settings("llama.cpp", settings, pieces=PIECES)
    written = csx.Decoder({"dry": {"multiplier": 0.8, "breakers": [[3], [4]]}})
    assert imported.config["dry"]["breakers"] == written.config["dry"]["breakers"]


def test_breakers_too_many_to_list_still_load_and_pickle():
    pieces, settings = ["ser", *["xu"] * 50_000], {"dry_multiplier": 1}
    settings["dry_sequence_breakers"] = ["user"]
    imported = pickle.loads(
        pickle.dumps(csx.Decoder.from_settings("llama.cpp", settings, pieces=pieces))
    )
    written = csx.Decoder(
        {"dry": {"multiplier": 1, "breakers": csx.dry_breakers(["user"], pieces)}}
    )
    assert imported.config["dry"] == written.config["dry"]


def test_dry_takes_its_due_from_the_token_that_would_repeat():
    logits = np.zeros(5, np.float32)
    decoder = csx.Decoder({"dry": {"multiplier": 0.8, "base": 1.75, "allowed_length": 2}})
    decoder.solve(logits, history=[0, 1, 2, 3, 0, 1, 2])
    assert logits - logits[0] == pytest.approx([0, 0, 0, -1.4, 0], abs=1e-5)
