"""Decoders from a stranger's text."""

import gc
import pickle

import numpy as np
import pytest

import libcomposimplex as csx

ROW = np.array([0, 1, 2], np.float32)


def square(at):
    return at.q


@pytest.mark.parametrize(
    ("terms", "config", "message"),
    [
        ({}, {"backend": "gpu"}, "backend"),
        ({}, {"logit_bias": {3: 1}}, "outside the vocabulary of 3"),
        ({}, ["greedy"], "not list"),
        ({}, "greedy\0", "NUL"),
        ({}, {"min_tokens": 1}, "end tokens"),
        ({"end_tokens": 2}, {"min_tokens": 1, "allowed_token_ids": [2]}, "no first token"),
        ({"max_work": 1}, "best_of_k", "allows 1"),
        ({"max_text_bytes": 8}, "best_of_k", "8"),
        ({"regularizers": {"square": square}}, "regularizers: [kl, custom]", "custom"),
    ],
)
def test_a_bad_request_is_a_config_error(terms, config, message):
    with pytest.raises(csx.ConfigError, match=message):
        csx.Admission(3, **terms).config(config)


def test_no_file_is_read(tmp_path):
    path = tmp_path / "config.json"
    path.write_text("{}")
    for named in (path, str(path)):
        with pytest.raises(csx.ConfigError):
            csx.Admission(3).config(named)
        with pytest.raises(csx.ConfigError):
            csx.Admission(3).settings("vllm", named)
        with pytest.raises(csx.ConfigError):
            csx.Admission(3).settings("vllm", {}, named)


def test_the_hosts_own_mistakes_are_not_the_requests():
    for admission in (csx.Admission(), csx.Admission(3, end_tokens=[3])):
        with pytest.raises(csx.Error) as failure:
            admission.config("greedy")
        assert failure.value.status == csx.Status.INVALID_ARGUMENT
    with pytest.raises(ValueError, match="max_work must be 1 or more"):
        csx.Admission(3, max_work=0)
    assert csx.Admission(trusted=True).config("threads: 1").needs(3).threads == 1


def test_a_window_is_counted_at_the_longest_history():
    config = {"dry": {"multiplier": 1}, "top_k": 1}
    most = csx.Decoder(config).needs(3).work - 1
    assert csx.Admission(3, max_work=most, max_history=8).config(config)
    with pytest.raises(csx.ConfigError, match="work"):
        csx.Admission(3, max_work=most).config(config)


def test_a_request_is_imported_and_hands_the_host_its_keys():
    admission = csx.Admission(3, end_tokens=[2], host_keys=["response_format", "seed"])
    request = {"temperature": 0, "min_tokens": 1, "response_format": {"type": "json_object"}}
    decoder = admission.settings("vllm", request)
    for each in (decoder, pickle.loads(pickle.dumps(decoder))):
        assert each.host_settings == {"response_format": {"type": "json_object"}}
        sampler = csx.Sampler(each)
        assert [sampler.next(ROW), sampler.next(ROW)] == [1, 2]
    assert csx.Decoder("greedy").host_settings == {}


def test_the_pieces_give_the_vocabulary_and_the_breakers():
    admission = csx.Admission(pieces=["a", "\n", "b"])
    request = {"dry_multiplier": 1, "dry_sequence_breakers": ["\n"]}
    assert admission.settings("llama.cpp", request).config["dry"]["breakers"] in ([1], [[1]])
    with pytest.raises(csx.ConfigError, match="vocabulary of 3"):
        admission.config({"logit_bias": {3: 1}})


def test_a_decoder_keeps_just_the_regularisers_that_it_names():
    config = {"regularizers": ["kl", {"type": "custom", "name": "square"}]}
    registry = {"square": square, "cannot be pickled": lambda at: at.q}
    admitted = csx.Admission(3, regularizers=registry).settings("vllm", {}, config)
    gc.collect()
    expected = csx.run(csx.Decoder(config, {"square": square}), ROW, given=0).log_prob
    for decoder in (admitted, pickle.loads(pickle.dumps(admitted))):
        assert csx.run(decoder, ROW, given=0).log_prob == expected
