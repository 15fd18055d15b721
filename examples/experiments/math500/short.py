"""Prints MATH-500's short problems as JSON Lines: python short.py [test.jsonl] > short.jsonl

It downloads the data set's test.jsonl from the hub, unless it is given a copy. MATH is by Hendrycks
et al., and Lightman et al. chose these 500 of its problems.
"""

import json
import sys

from huggingface_hub import hf_hub_download

# These count characters, so the choice is the same for every tokenizer.
LONGEST_PROBLEM = 150
LONGEST_ANSWER = 8


def main() -> None:
    if len(sys.argv) > 1:
        path = sys.argv[1]
    else:
        path = hf_hub_download("HuggingFaceH4/MATH-500", "test.jsonl", repo_type="dataset")
    with open(path, encoding="utf-8-sig") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    pairs = [(row["problem"], row["answer"]) for row in rows]
    # Neighbours of about the same length need little padding in a batch.
    for problem, answer in sorted(pairs, key=lambda pair: (len(pair[0]), pair)):
        if len(problem) <= LONGEST_PROBLEM and len(answer) <= LONGEST_ANSWER:
            print(json.dumps({"problem": problem, "answer": answer}))


if __name__ == "__main__":
    main()
