"""Records the rows in data/. Needs torch and transformers. Run it from the repository's root."""

from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAMED_TOKENS = 24

# From nearly certain to wide open, as the steps of real text are.
PROMPTS = [
    "My favourite thing about winter is the",
    "The capital of France is",
    "Once upon a time, there was a",
    "def fibonacci(n):\n    if n <=",
    "To solve 3x + 5 = 20, first subtract 5 from both",
    "She opened the door and saw",
    "The main causes of inflation are",
    "Thank you very much for your",
]


def printable(text: str) -> str:
    return text.encode("unicode_escape").decode("ascii")


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    rows: list[bytes] = []
    labels: list[str] = []
    for row, prompt in enumerate(PROMPTS):
        with torch.no_grad():
            logits = model(**tokenizer(prompt, return_tensors="pt")).logits[0, -1]
        rows.append(logits.numpy().astype("<f4").tobytes())
        labels.append(f"{row}\t-1\t{printable(prompt)}\n")
        for token in logits.topk(NAMED_TOKENS).indices.tolist():
            labels.append(f"{row}\t{token}\t{printable(str(tokenizer.decode([token])))}\n")
    Path("data/smollm2.f32").write_bytes(b"".join(rows))
    Path("data/smollm2.tsv").write_text("".join(labels), encoding="ascii")


if __name__ == "__main__":
    main()
