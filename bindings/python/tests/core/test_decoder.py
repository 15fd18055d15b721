"""Configs, needs, processes and threads."""

import multiprocessing
import sys
import threading

import numpy as np
import pytest

import libcomposimplex as csx


def test_every_form_of_a_config_means_the_same(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_bytes(b"\xef\xbb\xbfpreset: best_of_k\r\n")
    resolved = csx.Decoder("best_of_k").config
    for config in ({"preset": "best_of_k"}, '{"preset": "best_of_k"}', path, str(path), resolved):
        assert csx.Decoder(config).config == resolved


def test_numpy_numbers_and_infinities_are_written_for_the_library():
    decoder = csx.Decoder({"temperature": np.float32(0), "logit_bias": {np.int64(1): -np.inf}})
    assert decoder.sample(np.array([1, 2, 0], np.float32), seed=0) == 0


def test_needs_tell_a_host_what_to_supply():
    config = {"top_k": 40, "presence_penalty": 1, "logit_bias": {9: 1, 2: "-inf"}, "threads": 3}
    decoder = csx.Decoder({**config, "backend": "cpu"})
    needs = decoder.needs(1000)
    assert (needs.history, needs.best_tokens, needs.backend, needs.threads) == (64, 40, "cpu", 3)
    assert (needs.seed, needs.choice, needs.sampler, needs.prompt_length) == (1, 0, 0, 0)
    assert decoder.needs(30).best_tokens == 30
    assert decoder.needs(30).work < needs.work
    assert decoder.named_tokens.tolist() == [2, 9]

    greedy = csx.Decoder("greedy").needs(1000)
    assert (greedy.history, greedy.best_tokens, greedy.best_tokens_for_metrics) == (0, 1, 1000)
    mode = csx.Decoder({**config, "penalty_window": -1, "chooser": "argmax"}).needs(1000)
    assert (mode.history, mode.seed, mode.choice) == (sys.maxsize, False, True)


def test_a_bad_config_names_its_file(tmp_path):
    path = tmp_path / "bad.yaml"
    path.write_text("temprature: 1")
    with pytest.raises(csx.ConfigError, match=r"bad\.yaml.*temperature"):
        csx.Decoder(path)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_solves_after_the_pool_has_run(recorded):
    decoder, batch, seeds = csx.Decoder("best_of_k"), np.tile(recorded, (32, 1)), range(256)
    expected = decoder.sample(batch, seeds)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(decoder.sample(batch, seeds), expected))
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_other_threads_run_during_a_solve(recorded):
    decoder = csx.Decoder({"regularizers": ["js", "coverage"], "threads": 1})
    batch = np.tile(recorded, (8, 1))
    first, last = batch[0, 0], batch[-1, 0]
    worker = threading.Thread(target=decoder.solve, args=[batch])
    worker.start()
    # If the call kept the GIL, this loop would see every row solved or none.
    seen_half_done = False
    while worker.is_alive():
        seen_half_done |= batch[0, 0] != first and batch[-1, 0] == last
    assert seen_half_done
