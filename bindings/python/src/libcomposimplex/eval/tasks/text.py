"""Finds the parts of a completion."""

import re


def split_thinking(completion: str) -> tuple[str, str]:
    """The reasoning of a thinking model, and the response that follows it."""
    # Some chat templates open the block in the prompt, so only its end can be relied on.
    thinking, closed, response = completion.rpartition("</think>")
    if closed:
        return thinking.replace("<think>", "").strip(), response.lstrip()
    if completion.lstrip().startswith("<think>"):
        return completion.replace("<think>", "").strip(), ""
    return "", completion


def last_boxed(response: str) -> str | None:
    r"""What the last whole `\boxed{...}` holds."""
    for opening in reversed(list(re.finditer(r"\\(?:boxed|fbox)\s*\{", response))):
        depth = 1
        rest = response[opening.end() :]
        for mark in re.finditer(r"\\.|[{}]", rest):
            depth += {"{": 1, "}": -1}.get(mark.group(), 0)
            if depth == 0:
                return rest[: mark.start()].strip()
    return None


def stated_answer(response: str) -> str | None:
    r"""The last `\boxed{...}`, or else the rest of the line after "Answer:" or "answer is"."""
    boxed = last_boxed(response)
    if boxed is not None:
        return re.sub(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1", boxed)
    lead_in = r"\banswer(?:\s+is\b:?|\**\s*:)(?:\s|\*\*|\*(?=\s))*"
    lead_ins = list(re.finditer(lead_in, response, re.IGNORECASE))
    return response[lead_ins[-1].end() :].partition("\n")[0] if lead_ins else None
