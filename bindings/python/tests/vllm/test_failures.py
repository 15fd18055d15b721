"""How a request ends when a row cannot be solved."""

import pytest
import torch
from simulation import END, PROMPT, OnDevice, generate, request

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
    [
        ({"detokenize": False}, END),
        ({"max_tokens": 3}, END),
        ({"detokenize": False, "ignore_eos": True, "stop_token_ids": [9]}, 9),
    ],
)
def test_where_it_cannot_be_spelled_a_token_ends_the_request(runner, options, last):
    failed = run(runner, options)
    assert (failed.output, failed.finish_reason) == ([GOOD, GOOD, last], "stop")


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
