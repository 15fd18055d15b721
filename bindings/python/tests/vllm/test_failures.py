"""How a request ends when a row cannot be solved."""

import pytest
import torch
from simulation import END, PROMPT, OnDevice, front_end, generate, request

from libcomposimplex.vllm import FAILED

GOOD, BAD = 504, 1000


def model(tokens):
    """Greedy decoding says GOOD. Two tokens after a prompt that ends in BAD, it has one NaN."""
    row = torch.zeros(49152)
    row[GOOD], row[GOOD + 1] = 2, 1
    if tokens[-3:] == [BAD, GOOD, GOOD] or tokens == [BAD, BAD]:
        row[5] = torch.nan
    return row


def run(runner, options, trouble=None, prompt=(*PROMPT, BAD)):
    sequences = runner.admit(request("greedy", **{"max_tokens": 12, **options}), prompt)
    sequences += runner.admit(request("greedy", max_tokens=6))
    failed, other = generate(runner, model, sequences, trouble)
    assert other.output == [GOOD] * 6
    return failed


@pytest.mark.parametrize("options", [{}, {"ignore_eos": True}, {"max_tokens": 4}], ids=str)
@pytest.mark.parametrize("device", [[], [OnDevice.wrap]], ids=["host", "device"])
def test_the_client_sees_the_failure_and_keeps_the_text_before_it(runner, caplog, options, device):
    failed = run(type(runner)(*device), options)
    assert (failed.text, failed.finish_reason, failed.stop_reason) == ("TheThe", "stop", FAILED)
    assert caplog.text.count("token 5") == 1


def test_it_ends_under_ignore_eos_once_min_tokens_allows(runner):
    failed = run(runner, {"ignore_eos": True, "min_tokens": 7})
    assert failed.stop_reason == FAILED and len(failed.output) < 12


@pytest.mark.parametrize(
    ("options", "last"),
    [({}, END), ({"ignore_eos": True, "stop_token_ids": [9]}, 9)],
)
def test_without_a_stop_string_the_tokens_spell_it_and_end(runner, options, last):
    spelling = front_end().tokenizer.encode(FAILED, add_special_tokens=False)
    for trouble in (None, *range(8)):
        failed = run(runner, {"detokenize": False, **options}, trouble)
        assert (failed.output, failed.finish_reason) == ([GOOD, GOOD, *spelling, last], "stop")


def test_with_no_room_to_spell_it_the_request_does_not_seem_complete(runner):
    assert run(runner, {"max_tokens": 3}).finish_reason == "length"


def test_four_stop_strings_still_work_and_do_not_hide_it(runner):
    stops = ["a", "b", "c", "TheTheThe"]
    assert run(runner, {"stop": stops}, prompt=PROMPT).stop_reason == "TheTheThe"
    failed = run(runner, {"stop": stops})
    assert failed.params.stop[:4] == stops
    # vLLM 0.36 allows no fifth.
    assert (failed.text, failed.stop_reason) in [("TheThe", FAILED), ("TheThe" + FAILED, None)]


def test_preemptions_and_drafts_do_not_hide_it(runner):
    for trouble in range(12):
        failed = run(runner, {"ignore_eos": True}, trouble)
        assert (failed.text, failed.stop_reason) == ("TheThe", FAILED), trouble


def test_a_failed_row_that_vllm_discards_ends_nothing(runner):
    for trouble in range(6):
        survivor = run(runner, {}, trouble, prompt=[BAD, BAD, 5, 6, 7])
        assert survivor.output == [GOOD] * 12


def test_a_bad_request_that_reaches_a_worker_ends_alone(runner, caplog):
    sequences = runner.admit(request("greedy")) + runner.admit(request("greedy", max_tokens=2))
    sequences[0].params.extra_args["composimplex"] = "never validated"
    failed, other = generate(runner, model, sequences)
    assert (failed.stop_reason, other.output) == (FAILED, [GOOD] * 2)
    assert "should have been refused" in caplog.text


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        (request({"mirostat": {"version": 2}}), "Python front end"),
        (request("greedy", True), "Python front end"),
        (request("greedy", [0, 2], seed=1), "Python front end"),
        (request("best_of_k", top_p=0.5, logprobs=1), "processed logprobs"),
    ],
)
def test_a_request_that_skipped_admission_is_checked_by_the_worker(
    runner, monkeypatch, caplog, params, reason
):
    monkeypatch.setattr(front_end().model_config, "logprobs_mode", "processed_logprobs")
    runner = type(runner)()
    monkeypatch.setattr(runner.processor, "validate_params", lambda _: None)
    [failed] = generate(runner, model, runner.admit(params))
    assert failed.text == FAILED and reason in caplog.text
