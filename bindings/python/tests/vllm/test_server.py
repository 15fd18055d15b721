"""`vllm serve` on the CPU, with the legacy runner, and OpenAI's own client."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time

import openai
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import libcomposimplex as csx

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "My favourite thing about winter is the"
FAILED = "\uffff"
SECONDS_TO_START = 1800
FLAGS = """
    --host 127.0.0.1 --dtype float32 --enforce-eager --max-model-len 64 --max-num-seqs 4
    --kv-cache-memory-bytes 268435456 --logprobs-mode processed_logprobs
    --logits-processors libcomposimplex.vllm:LegacyDecoderProcessor
"""


@pytest.fixture(scope="module")
def client():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # What `vllm serve` runs. That command fails on the CPU build, whose package has another name.
    command = [
        sys.executable,
        "-m",
        "vllm.entrypoints.launchers.api_server.entry",
        "--model",
        MODEL,
    ]
    server = subprocess.Popen(
        [*command, "--port", str(port), *FLAGS.split()],
        env=os.environ | {"VLLM_USE_V2_MODEL_RUNNER": "0"},
    )
    client = openai.OpenAI(
        base_url=f"http://127.0.0.1:{port}/v1",
        api_key="unused",
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
    )
    try:
        for _ in range(SECONDS_TO_START):
            assert server.poll() is None, "the server has exited"
            with contextlib.suppress(openai.APIConnectionError):
                client.models.list()
                break
            time.sleep(1)
        yield client
    finally:
        server.send_signal(signal.SIGINT)
        server.wait(300)


@pytest.fixture(scope="module")
def first_logits():
    tokens = AutoTokenizer.from_pretrained(MODEL)(PROMPT, return_tensors="pt")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    return model(**tokens).logits[0, -1].detach()


def complete(client, config, body=None, spread=None, **options):
    given = {"composimplex": config, "composimplex_spread": spread}
    xargs = {key: value for key, value in given.items() if value is not None}
    body = {"vllm_xargs": xargs, "return_tokens_as_token_ids": True, **(body or {})}
    options = {"max_tokens": 1, **options}
    return client.completions.create(model=MODEL, prompt=PROMPT, extra_body=body, **options)


def assert_drawn_from(log_q, completion):
    listed = completion.choices[0].logprobs.top_logprobs[0]
    # vLLM writes -inf as -9999.
    given = {int(name.split(":")[1]): value for name, value in listed.items() if value > -9999}
    assert len(given) >= min(8, (log_q > -torch.inf).sum())
    assert given == pytest.approx({token: float(log_q[token]) for token in given}, abs=2e-3)


def solved(config, logits):
    log_q = logits.clone()
    csx.Decoder(config).solve(log_q)
    return log_q


@pytest.mark.parametrize("config", ["best_of_k", json.dumps({"top_k": 3, "temperature": 2})])
def test_a_config_in_vllm_xargs_sets_the_distribution(client, first_logits, config):
    assert_drawn_from(solved(config, first_logits), complete(client, config, logprobs=8))


def test_extra_args_is_accepted_and_does_nothing(client, first_logits):
    body = {"extra_args": {"composimplex": "greedy"}}
    assert_drawn_from(first_logits.log_softmax(0), complete(client, None, body, logprobs=8))


def test_vllms_own_filters_choose_the_support(client, first_logits):
    kept = solved({"temperature": 0.7, "top_k": 20, "top_p": 0.6}, first_logits) > -torch.inf
    log_q = solved("best_of_k", first_logits.masked_fill(~kept, -torch.inf))
    options = {"temperature": 0.7, "top_p": 0.6, "logprobs": 8}
    assert_drawn_from(log_q, complete(client, "best_of_k", {"top_k": 20}, **options))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"top_k": 3}, "vllm_xargs"),
        ("temprature: 1", "did you mean"),
        ("logit_bias: {1000000: 1}", "outside the vocabulary of 49152"),
    ],
)
def test_a_bad_config_is_a_bad_request(client, config, message):
    with pytest.raises(openai.BadRequestError, match=message):
        complete(client, config)


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_row_has_its_own_stop_reason_even_under_ignore_eos(client, stream):
    # vLLM allows only the token "A", and then bans it as a word.
    body = {"allowed_token_ids": [49], "bad_words": ["A"], "ignore_eos": True}
    reply = complete(client, "best_of_k", body, max_tokens=20, stream=stream)
    choices = [chunk.choices[0] for chunk in reply] if stream else reply.choices
    assert "".join(choice.text for choice in choices) == ""
    assert (choices[-1].finish_reason, choices[-1].stop_reason) == ("stop", FAILED)


def test_n_samples_are_spread(client):
    # At this temperature q is a fair coin, so there are eight sequences of probability 1/8.
    reply = complete(client, "{top_k: 2, temperature: 1e9}", spread=True, n=8, max_tokens=3)
    assert len({choice.text for choice in reply.choices}) == 8


def test_the_caller_can_name_the_member(client):
    options = {"config": "{top_k: 4, temperature: 1e9}", "seed": 5}
    texts = {complete(client, spread=[index, 4], **options).choices[0].text for index in range(4)}
    assert len(texts) == 4


def test_the_manuals_chat_request(client, repository):
    manual = (repository / "docs" / "vllm.md").read_text(encoding="utf-8")
    [snippet] = [part for part in manual.split("```") if "chat.completions" in part]
    names = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(openai, "OpenAI", lambda **_: client)
        exec(snippet.removeprefix("py"), names)  # noqa: S102
    assert all(choice.message.content for choice in names["reply"].choices)
