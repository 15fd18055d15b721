"""Checks the example engine as its clients use it: engine.py ENGINE MODEL."""

import json
import math
import subprocess
import sys
import unittest
from collections import defaultdict

ENGINE, MODEL = sys.argv[1:3]
PROMPT = "One, two, three, four. One, two, three, four. One, two,"
END = 2
# At this temperature the model's logits, whose last bits vary with the batch, decide nothing: the text follows
# from the random numbers alone. With so few tokens, drafts often match.
DICE = {
    "prompt": "Roll:",
    "temperature": 1e9,
    "allowed_token_ids": [33, 34, 35],
    "seed": 1,
    "max_tokens": 48,
}


class Client:
    def __init__(self, *options):
        self.process = subprocess.Popen(
            [ENGINE, MODEL, *map(str, options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.events = []
        self.ends = {}
        self.tokens = defaultdict(list)

    def send(self, *lines):
        texts = [line if isinstance(line, str) else json.dumps(line) for line in lines]
        print(*texts, sep="\n", file=self.process.stdin, flush=True)

    def read_until(self, holds):
        while not holds():
            event = json.loads(self.process.stdout.readline())
            self.events.append(event)
            if "tokens" in event:
                self.tokens[event["id"]] += event["tokens"]
            else:
                self.ends[event["id"]] = event

    def complete(self, **requests):
        self.send(*({"id": name, **request} for name, request in requests.items()))
        self.read_until(lambda: requests.keys() <= self.ends.keys())

    def steps(self, name):
        return [event for event in self.events if event["id"] == name and "tokens" in event]

    def close(self):
        rest, _ = self.process.communicate(timeout=300)
        assert self.process.returncode == 0 and not rest, rest


class EngineTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.plain = Client(256, 0)
        cls.addClassCleanup(cls.plain.close)
        cls.plain.complete(
            dice=DICE, counting={"prompt": PROMPT, "temperature": 0, "max_tokens": 4, "logprobs": 2}
        )
        cls.client = Client(40, 4)
        cls.addClassCleanup(cls.client.close)

    def test_requests_run_together_each_with_its_own_settings(self):
        client = self.client
        client.complete(
            biased={"prompt": PROMPT, "logit_bias": {"49": 100}, "max_tokens": 30},
            ended={"prompt": PROMPT, "logit_bias": {str(END): 100}, "min_tokens": 3},
            form={"prompt": "1-1, 1-1, ", "grammar": 'root ::= ([0-2] "-"){6} "end"', "max_tokens": 20},
            counting={"prompt": PROMPT, "temperature": 0, "max_tokens": 4, "logprobs": 2},
        )  # fmt: skip
        self.assertEqual(client.ends["biased"]["text"], "A" * 30)
        self.assertEqual(client.ends["biased"]["finish_reason"], "length")
        self.assertEqual(client.tokens["ended"].index(END), 3)
        self.assertRegex(client.ends["form"]["text"], r"^([0-2]-){6}end$")
        self.assertEqual(client.ends["form"]["finish_reason"], "stop")
        order = [event["id"] for event in client.events]
        self.assertIn("biased", order[order.index("form") :])

        # The drafts stood, and brought the log-probabilities that plain decoding gives.
        self.assertEqual(client.ends["counting"]["text"], " three, four.")
        self.assertLess(len(client.steps("counting")), 4)
        drafted, plain = (
            [entry for step in each.steps("counting") for entry in step["logprobs"]]
            for each in (client, self.plain)
        )
        for token, ours, theirs in zip(client.tokens["counting"], drafted, plain, strict=True):
            self.assertEqual(ours["top"][0], [token, ours["logprob"]])
            self.assertEqual(len(ours["top"]), 2)
            self.assertAlmostEqual(
                math.exp(ours["logprob"]), math.exp(theirs["logprob"]), delta=0.02
            )
        self.assertNotIn("logprobs", client.steps("biased")[0])

    def test_drafts_and_a_context_shift_leave_a_seed_its_text(self):
        self.client.complete(dice=DICE, other=DICE | {"seed": 2, "max_tokens": 12})
        self.assertEqual(self.client.tokens["dice"], self.plain.tokens["dice"])
        self.assertNotEqual(self.client.tokens["other"], self.plain.tokens["dice"][:12])
        self.assertLess(len(self.client.steps("dice")), 48)
        self.assertLess(self.client.ends["dice"]["context"], 48)
        self.assertGreater(self.plain.ends["dice"]["context"], 48)

    def test_a_cancelled_request_stops_and_frees_its_slot(self):
        client = self.client
        client.send(DICE | {"id": "endless", "max_tokens": 10**9})
        client.read_until(lambda: client.tokens["endless"])
        client.send({"cancel": "endless"})
        client.read_until(lambda: "endless" in client.ends)
        self.assertEqual(client.ends["endless"]["finish_reason"], "cancelled")
        length = len(client.tokens["endless"])
        client.complete(after={"prompt": PROMPT, "temperature": 0, "max_tokens": 4})
        self.assertEqual(client.ends["after"]["text"], " three, four.")
        self.assertEqual(len(client.tokens["endless"]), length)

    def test_a_bad_request_fails_alone(self):
        client = self.client
        bad = {
            "top_p": {"top_p": 2},
            "99999": {"logit_bias": {"99999": 1}},
            "grammar": {"grammar": "root ::= ("},
            "too long": {"prompt": PROMPT * 9},
            "max_tokens": {"max_tokens": 0},
            "no stop": {"stop": "."},
            "EMPTY_SUPPORT": {"grammar": 'root ::= "x"'},
        }
        client.send("not JSON")
        requests = {cause: DICE | change for cause, change in bad.items()}
        client.complete(good=DICE | {"max_tokens": 4, "logprobs": None}, **requests)
        for cause in bad:
            self.assertIn(cause, client.ends[cause]["error"])
        self.assertIn("parse error", client.ends[None]["error"])
        self.assertEqual(client.tokens["good"], self.plain.tokens["dice"][:4])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
