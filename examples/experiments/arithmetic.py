"""Prints the arithmetic task of docs/results.md as JSON Lines: python arithmetic.py > FILE"""

import json
import operator
import random

COUNT = 400
# A worked line shows the model what form the answer takes.
EXAMPLE = "2 + 3 = 5\n"
# A sign, what it does, and the range of each operand.
KINDS = [
    ("+", operator.add, (10, 99), (10, 99)),
    ("-", operator.sub, (50, 99), (2, 49)),
    ("*", operator.mul, (11, 49), (2, 9)),
]


def main() -> None:
    generator = random.Random(0)
    answers: dict[str, int] = {}
    while len(answers) < COUNT:
        sign, apply, *ranges = KINDS[len(answers) % len(KINDS)]
        # Of the generator's methods, only random() repeats in every version of Python.
        a, b = (low + int(generator.random() * (high - low + 1)) for low, high in ranges)
        answers[f"{EXAMPLE}{a} {sign} {b} ="] = apply(a, b)
    for prompt, answer in answers.items():
        print(json.dumps({"prompt": prompt, "answer": answer}))


if __name__ == "__main__":
    main()
