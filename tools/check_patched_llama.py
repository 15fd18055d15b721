"""Checks a patched llama.cpp against the stock one: check_patched_llama.py WORK MODEL.

WORK is the folder that integrations/llama.cpp/try_patch.sh built in. The model is SmolLM2-135M-Instruct.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import openai
from llama_server import AS_PERSON, BEST_OF_K, CHAT_PRESET, LOOPBACK, PERSON, Build, Server

PROMPT = "Once upon a time"
REPEATING = "The cat sat by the door. The dog sat by the fire. The cat sat by the"
SMALL = ["-t", "1", "-c", "1024", "-np", "4"]
VOCAB = 49152
LETTER_A, DOOR = 49, 6644
UNFILTERED = {"top_k": 0, "top_p": 1, "min_p": 0}
# At this temperature the last bits of the logits, which vary with the batch, decide nothing.
STEADY = {"chooser": "gumbel", "temperature": 1e9, "allowed_token_ids": [33, 34, 35]}


def expect(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def complete(server: Server, **options: Any) -> Any:
    body = {"prompt": PROMPT, "n_predict": 8, "cache_prompt": False, **options}
    return server.post("/completion", body)


def next_q(server: Server, **options: Any) -> dict[int, float]:
    asked = {"prompt": REPEATING, "n_predict": 1, "n_probs": 2000, "post_sampling_probs": True}
    listed = complete(server, **asked | options)["completion_probabilities"][0]["top_probs"]
    return {entry["id"]: entry["prob"] for entry in listed}


def expect_close(p: dict[int, float], q: dict[int, float], claim: str) -> None:
    distance = sum(abs(p.get(token, 0) - q.get(token, 0)) for token in p.keys() | q.keys())
    expect(len(p) > 1 and distance < 1e-4, f"{claim} (L1 {distance:.0e} over {len(p)} tokens)")


def expect_refusal(reply: Any, cause: str) -> None:
    error = reply.get("error", {})
    expect(error.get("code") == 400 and cause in error["message"], f"a 400: {error}")


def check_import(stock: Server, patched: Server) -> None:
    requests: dict[str, dict[str, Any]] = {
        "the default": {},
        "the chat preset": CHAT_PRESET | {"xtc_probability": 1, "xtc_threshold": 0.05},
        "penalties": {"repeat_penalty": 1.3, "presence_penalty": 0.5, "frequency_penalty": 0.2},
        "a text bias": {"logit_bias": [[" sea", 6], [DOOR, -1], [DOOR, -1]], "ignore_eos": True},
        "another order": {"samplers": ["temperature", "typ_p", "top_k"], "typical_p": 0.9},
        "Mirostat": {"mirostat": 2, "mirostat_tau": 8},
    }
    for name, request in requests.items():
        used = complete(patched, n_predict=1, **request)["composimplex"]
        expect(used["sampler"] == "composimplex", f"{name} is imported")
        expect_close(next_q(patched, **request), next_q(stock, **request), "and has stock's q")

    def raw(server: Server) -> dict[int, float]:
        reply = complete(server, n_predict=1, n_probs=5, logit_bias=[[LETTER_A, 99]])
        drawn = reply["completion_probabilities"][0]
        return {entry["id"]: entry["logprob"] for entry in [drawn, *drawn["top_logprobs"]]}

    ours, theirs = raw(patched), raw(stock)
    is_same = list(ours) == list(theirs) and all(abs(ours[t] - theirs[t]) < 1e-3 for t in ours)
    expect(is_same and len(ours) == 6, "raw log-probabilities are stock's, the drawn token's too")

    twice = {"samplers": ["temperature", "top_k", "temperature"], "seed": 3}
    reply = complete(patched, **twice)
    expect(
        reply["content"] == complete(stock, **twice)["content"]
        and "twice" in reply["composimplex"]["reason"],
        f"what cannot be imported runs as in stock, and says so: {reply['composimplex']}",
    )
    expect_refusal(complete(patched, composimplex="best_of_k", **twice), "twice")

    first = complete(patched, temperature=2)
    seed = first["composimplex"]["seed"]
    again, other = complete(patched, temperature=2, seed=seed), complete(patched, temperature=2)
    expect(
        first["content"] == again["content"] != other["content"]
        and seed == first["generation_settings"]["seed"] != other["composimplex"]["seed"],
        f"the reported seed {seed} gives the text again",
    )

    thinking = {
        "reasoning_budget_tokens": 2,
        "reasoning_budget_start_tag": "A",
        "reasoning_budget_end_tag": " done",
        "reasoning_budget_message": "",
        "logit_bias": [[LETTER_A, 99]],
        "n_predict": 4,
    }
    text = complete(patched, **thinking)["content"]
    expect(
        " done" in text and text == complete(stock, **thinking)["content"],
        f"a reasoning budget forces its end: {text!r}",
    )


def check_field(patched: Server) -> None:
    used = complete(patched, composimplex="best_of_k", temperature=0.7)["composimplex"]["config"]
    terms = [term["type"] for term in used["regularizers"]]
    expect(
        terms == ["kl_to_base", "coverage"] and abs(used["temperature"] - 0.7) < 1e-6,
        "a preset adds its terms to the request's settings",
    )
    expect_close(
        next_q(patched, composimplex=used, samplers=[]),
        next_q(patched, composimplex="best_of_k", temperature=0.7),
        "the reported config gives the same q",
    )
    breakers = {"dry_sequence_breakers": ["\n", "."], "dry_allowed_length": 1}
    expect_close(
        next_q(patched, composimplex={"dry": {"multiplier": 0.8}}, **breakers),
        next_q(patched, dry_multiplier=0.8, **breakers),
        "DRY in the field takes the request's breakers",
    )
    expect_close(
        next_q(patched, composimplex={"chooser": "gumbel"}),
        next_q(patched),
        "the gumbel chooser reports the q that it follows",
    )
    own_bias = {"logit_bias": {str(DOOR): 1}}
    text = complete(patched, composimplex=own_bias, logit_bias=[[LETTER_A, 99]])["content"]
    expect(text == "A" * 8, "the field's bias leaves the request's in place")

    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print("temperature: 0", file=file, flush=True)
        expect_refusal(complete(patched, composimplex=file.name), "composimplex")
    heavy = {"preset": "best_of_k", "support": "full", "optimizer": {"steps": 1000}}
    for config, cause in [
        ({"temprature": 1}, "did you mean"),
        ({"backend": "gpu"}, "backend"),
        ({"backend": "cpu"}, "backend"),
        ({"threads": 2}, "threads"),
        ({"logit_bias": {str(VOCAB): 1}}, str(VOCAB)),
        (heavy, "this server allows 3000000"),
        ({"guidance": 0.5}, "second row"),
        (7, "composimplex"),
    ]:
        expect_refusal(complete(patched, composimplex=config), cause)
    harmless = '{"\\u0074op_k": 1}  # tuned on the GPU box'
    expect(len(next_q(patched, composimplex=harmless)) == 1, "a comment or an escape is no reason")
    expect_refusal(complete(patched, composimplex={"top_p": 2}, n=3, stream=True), "top_p")


def check_grammar(patched: Server) -> None:
    # The tokens that may start the first grammar are those that the second one's bias leaves.
    words = [" door", " window", " fire"]
    starts = {word[:end] for word in words for end in range(1, len(word) + 1)}
    tokenized = [patched.post("/tokenize", {"content": start})["tokens"] for start in starts]
    allowed = {tokens[0] for tokens in tokenized if len(tokens) == 1}
    bans = [[token, False] for token in range(VOCAB) if token not in allowed]
    grammar = "root ::= " + " | ".join(json.dumps(word) for word in words)
    expect_close(
        next_q(patched, composimplex=BEST_OF_K, grammar=grammar),
        next_q(patched, composimplex=BEST_OF_K, logit_bias=bans),
        "Best-of-K under a grammar has the q of the full mask",
    )
    reply = complete(patched, grammar='root ::= "yes" | "no"')
    expect(
        reply["content"] in ("yes", "no") and reply["composimplex"]["grammar"] == "check",
        "llama.cpp's own settings draw again when the grammar refuses",
    )
    lazy = {
        "grammar": 'root ::= "AA" "zebra"',
        "grammar_lazy": True,
        "grammar_triggers": [{"type": 2, "value": "AA"}],  # a pattern
        "logit_bias": [[LETTER_A, 99]],
    }
    text = complete(patched, composimplex=BEST_OF_K, seed=1, **lazy)["content"]
    expect(text == "AAzebra", f"a lazy grammar holds from its trigger on: {text!r}")


def check_backend(patched: Server) -> None:
    def rows_cut(**request: Any) -> int:
        patched.take_totals()
        listed = next_q(patched, backend_sampling=True, **request)
        cut = patched.take_totals().rows_cut_by_backend
        expect_close(listed, next_q(patched, **request), f"backend sampling, {request}")
        return cut

    lowered = {"top_k": 3, "repeat_penalty": 1.5, "logit_bias": [[DOOR, -2]], "min_p": 0}
    cut = [rows_cut(), rows_cut(composimplex=BEST_OF_K), rows_cut(**lowered)]
    expect(cut == [1, 1, 1], "the backend selected for those")
    raised = rows_cut(composimplex=BEST_OF_K, logit_bias=[[LETTER_A, 15]])
    expect(raised == 0, "but not where a bias raises a token")


def check_openai_client(patched: Server) -> None:
    direct = openai.DefaultHttpxClient(trust_env=False)
    client = openai.OpenAI(base_url=f"{patched.url}/v1", api_key="none", http_client=direct)
    question: Any = [{"role": "user", "content": "Invent a person, and describe them as JSON."}]

    def stream(settings: dict[str, Any]) -> tuple[str, Any]:
        text, used = "", None
        try:
            for chunk in client.chat.completions.create(
                model="any", messages=question, stream=True, extra_body=settings
            ):
                text += chunk.choices[0].delta.content or ""
                used = getattr(chunk.choices[0], "composimplex", used)
        except openai.BadRequestError as refusal:
            return "refused", refusal.message
        return text, used

    person = {"response_format": AS_PERSON, "max_tokens": 150, "seed": 1}
    requests: list[dict[str, Any]] = [
        person,
        {"logit_bias": {str(LETTER_A): 99}, "max_tokens": 24},
        {"composimplex": {"top_p": 1.5}},
        person | {"composimplex": BEST_OF_K},
        CHAT_PRESET | {"max_tokens": 24, "seed": 5},
    ]
    with ThreadPoolExecutor(len(requests)) as pool:
        plain, biased, bad, composed, chat = pool.map(stream, requests)
    expect(
        bad[0] == "refused" and "top_p" in bad[1], "of five streams at once, the bad one is a 400"
    )
    expect(biased[0] == "A" * 24, "one has its own bias")
    has_samplers = chat[1]["config"]["dry"] and chat[1]["config"]["xtc"]
    expect(has_samplers and chat[1]["seed"] == 5, f"one has DRY and XTC: {chat[0]!r}")
    for (text, used), flow in [(plain, "check"), (composed, "mask")]:
        fits = list(json.loads(text)) == PERSON["required"]
        expect(fits and used["grammar"] == flow, f"one follows the schema by {flow}: {text!r}")

    even = {"composimplex": {"top_k": 4, "temperature": 1e4}, "composimplex_spread": True}
    for _ in range(4):
        choices = client.chat.completions.create(
            model="any", messages=question, n=4, max_tokens=1, extra_body=UNFILTERED | even
        ).choices
        reports: list[Any] = [choice.to_dict()["composimplex"] for choice in choices]
        group = {(each["seed"], each["spread"]["index"]) for each in reports}
        texts = {str(choice.message.content) for choice in choices}
        expect(
            len(texts) == 4 and group == {(reports[0]["seed"], index) for index in range(4)},
            f"a spread group of four draws each of four even tokens: {sorted(texts)}",
        )
    choice = patched.post("/v1/completions", {"prompt": PROMPT, "max_tokens": 1})["choices"][0]
    expect("composimplex" in choice, "a plain completion has the report too")


def check_other_endpoints(patched: Server) -> None:
    field = {"composimplex": {"logit_bias": {str(LETTER_A): 99}}}
    anthropic = field | {"messages": [{"role": "user", "content": PROMPT}], "max_tokens": 3}
    responses = field | {"input": PROMPT, "max_output_tokens": 3}
    for path, request in [("/v1/messages", anthropic), ("/v1/responses", responses)]:
        reply = patched.post(path, request)
        is_used = '"text": "AAA"' in json.dumps(reply) and "config" in reply["composimplex"]
        expect(is_used, f"{path} takes the field, and reports it")
        events = patched.stream(path, request)
        reports = [each for each in events if "composimplex" in each.get("response", each)]
        expect(len(reports) == 1, f"and in a stream, with {reports[0]['type']}")
        expect_refusal(patched.post(path, request | {"composimplex": {"top_p": 2}}), "top_p")


def check_drafter(build: Build, plain: Server, verification: str, *options: str) -> None:
    """The drafter is the model itself at the request's temperature, and q is far flatter."""
    flat = {
        "preset": "best_of_k",
        "top_k": 3,
        "temperature": 6,
        "base_distribution": {"type": "softmax", "temperature": 4},
    }
    request = UNFILTERED | {"prompt": REPEATING, "temperature": 0.7, "composimplex": flat}
    prompt = plain.post("/tokenize", {"content": REPEATING})["tokens"]
    law = {
        (first, second): chance * then
        for first, chance in next_q(plain, **request).items()
        for second, then in next_q(plain, **request | {"prompt": [*prompt, first]}).items()
    }
    drafter = ["-md", build.model, "--spec-type", "draft-simple", "--spec-draft-p-min", "0"]
    drafter += ["--spec-draft-sampling", verification, "--spec-draft-threads", "1"]
    with build.serve(*SMALL, "--composimplex-import", *drafter, *options) as server:
        # The first token follows the prompt, and the second is drafted.
        asked = request | {"n_predict": 3, "return_tokens": True, "cache_prompt": True}
        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(lambda seed: complete(server, seed=seed, **asked), range(200)))
        seen = Counter(tuple(reply["tokens"][:2]) for reply in replies)
        drafted, accepted = (
            sum(reply["timings"][key] for reply in replies)
            for key in ("draft_n", "draft_n_accepted")
        )
        expected = {pair: chance * len(replies) for pair, chance in law.items()}
        chi_square = sum((seen[pair] - count) ** 2 / count for pair, count in expected.items())
        # With 8 degrees of freedom, chance exceeds 26.1 once in a thousand.
        expect(
            len(law) == 9 and seen.keys() <= law.keys() and chi_square < 26.1
            and drafted >= len(replies) and 0 < accepted < 0.75 * drafted,
            f"with drafts {[verification, *options]}, pairs follow q "
            f"(chi-square {chi_square:.1f}; {accepted} of {drafted} drafts accepted)",
        )  # fmt: skip

        mode = {"composimplex": {"chooser": "argmax"}, "temperature": 2, "n_predict": 12}
        text = complete(server, **mode)["content"]
        expect(text == complete(plain, **mode)["content"], f"and argmax stays argmax: {text!r}")

        steady = UNFILTERED | {"composimplex": STEADY, "seed": 4, "n_predict": 12}
        text = complete(server, **steady)["content"]
        expect(text == complete(plain, **steady)["content"], f"and gumbel keeps its text: {text!r}")

        record = {"prompt": "A person, as JSON:", "json_schema": PERSON, "n_predict": 150}
        text = complete(server, composimplex=BEST_OF_K, seed=1, **record)["content"]
        expect(list(json.loads(text)) == PERSON["required"], "and a schema holds")


def check_fixed_config(build: Build, imported: Server, greedy: str) -> None:
    with tempfile.NamedTemporaryFile("w") as config:
        print("temperature: 0", file=config, flush=True)
        with build.serve(*SMALL, "--composimplex", config.name) as server:
            text = complete(server, temperature=5, seed=1)["content"]
            expect(text == greedy, f"a config file replaces the samplers: {text!r}")
            text = complete(server, logit_bias=[[LETTER_A, 99]])["content"]
            expect(text == "A" * 8, "but not the request's bias")
            expect_refusal(complete(server, composimplex="best_of_k"), "--composimplex-import")

    with build.serve(*SMALL, "--composimplex", "best_of_k") as server:
        first, again, other = (complete(server, seed=seed)["content"] for seed in (1, 1, 2))
        expect(first == again != other, f"a seed repeats, and another differs: {first!r} {other!r}")
        answer = complete(server, seed=1, grammar='root ::= "yes" | "no"')["content"]
        expect(answer in ("yes", "no"), f"a grammar holds: {answer!r}")
        expect_close(next_q(server), next_q(imported, composimplex=BEST_OF_K), "q is the field's")
        reported = complete(server, temperature=5)["generation_settings"]
        for used in (reported, server.get("/props")["default_generation_settings"]["params"]):
            values = [used[key] for key in ("temperature", "top_k", "top_p", "min_p")]
            expect(values == [0.5, 200, 1, 0], f"the settings are reported as used: {values}")
        again = {key: reported[key] for key in ("composimplex", "samplers", "temperature")}
        expect_close(next_q(server), next_q(imported, **again), "and give that q again")
        expect_refusal(complete(server, composimplex=False), "--composimplex-import")

    without_token_0 = "{temperature: 0, logit_bias: {0: -.inf}}"
    with build.serve(*SMALL, "--composimplex", without_token_0) as server:
        reply = complete(server, grammar="root ::= <[0]>")
        expect("masked" in str(reply.get("error")), f"a failed row is an error reply: {reply}")
        expect(complete(server)["content"] == greedy, "the server goes on after it")

    misfit = ["--composimplex", f"logit_bias: {{{VOCAB}: 1}}", "--host", LOOPBACK, "--port", "0"]
    command = build.command("llama-server", *SMALL, *misfit)
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    expect(
        ended.returncode > 0 and f"token {VOCAB}" in ended.stderr,
        f"a config that does not fit the model stops the server (status {ended.returncode})",
    )

    with build.serve(*SMALL, "--composimplex", "best_of_k", "--composimplex-import") as server:
        expect_close(
            next_q(server, temperature=1.2),
            next_q(imported, temperature=1.2, composimplex="best_of_k"),
            "with both flags, the config stands in for the field",
        )
        text = complete(server, temperature=0, seed=1)["content"]
        expect(text == greedy, "but a temperature of 0 stays greedy")
        for none in (None, False):
            claim = f"and a request opts out with {json.dumps(none)}"
            expect_close(next_q(server, composimplex=none), next_q(imported), claim)


def check_without_flags(build: Build, stock: Server) -> None:
    with build.serve(*SMALL) as server:
        ours, theirs = complete(server, seed=1), complete(stock, seed=1)
        is_same = ours["content"] == theirs["content"] and ours.keys() == theirs.keys()
        is_silent = "composimplex" not in server.get("/props")
        expect(is_same and is_silent, "without a flag, the server is stock")
        expect_refusal(complete(server, composimplex="best_of_k"), "--composimplex-import")


def check_variables(build: Build, greedy: str) -> None:
    variables = {
        "LLAMA_ARG_COMPOSIMPLEX": "greedy",
        "LLAMA_ARG_COMPOSIMPLEX_IMPORT": "1",
        "LLAMA_ARG_COMPOSIMPLEX_MAX_WORK": "5000000000",
    }
    with build.serve(*SMALL, variables=variables) as server:
        expect(complete(server, seed=1)["content"] == greedy, "variables stand in for the flags")
        status = server.get("/props")["composimplex"]
        flags = [status[key] for key in ("config", "import", "max_work")]
        expect(flags == ["greedy", True, 5_000_000_000], f"/props has them: {status}")
        logged = server.log_file.read_text().partition("sampling with libcomposimplex: ")[2]
        expect(json.loads(logged.splitlines()[0]) == status, "and so has the log")


def check_tool(command: list[str], config: str, expected: str) -> None:
    def run(text: str) -> subprocess.CompletedProcess[str]:
        options = ["-t", "1", "-c", "256", "-p", PROMPT, "-n", "8", "--temp", "5"]
        options += ["--composimplex", text]
        return subprocess.run(
            command + options, input="", capture_output=True, text=True, timeout=300, check=False
        )

    name = Path(command[0]).name
    good, bad = run(config), run("temprature: 1")
    expect(good.returncode == 0 and expected in good.stdout, f"{name} follows the config")
    expect(bad.returncode != 0 and "did you mean" in bad.stderr, f"{name} refuses a bad config")
    paired = run("guidance: 1")
    expect(paired.returncode != 0 and "second row" in paired.stderr, "and one for a second row")


def main() -> None:
    work, model = sys.argv[1:]
    build = Build(Path(work), model)
    importing = ["--composimplex-import", "--composimplex-max-work", "3000000"]
    with build.serve(*SMALL, stock=True) as stock, build.serve(*SMALL, *importing) as patched:
        greedy = complete(stock, temperature=0)["content"]
        check_import(stock, patched)
        check_field(patched)
        check_grammar(patched)
        check_backend(patched)
        check_openai_client(patched)
        check_other_endpoints(patched)
        check_fixed_config(build, patched, greedy)
        check_without_flags(build, stock)
        check_variables(build, greedy)
        check_drafter(build, patched, "greedy")
        check_drafter(build, patched, "probabilistic")
        check_drafter(build, patched, "probabilistic", "--backend-sampling")
    check_tool(build.command("llama-completion", "-no-cnv"), "greedy", greedy)
    check_tool(
        build.command("llama-cli", "--single-turn"), f"logit_bias: {{{LETTER_A}: 99}}", "A" * 8
    )


if __name__ == "__main__":
    main()
