"""Prompts that are chat messages."""

import json
from typing import Any

Message = dict[str, Any]
Prompt = str | list[Message]


def checked_messages(messages: Any) -> list[Message]:
    """The messages, as a chat template takes them. A ValueError's text follows a field's name."""
    if not isinstance(messages, list) or not messages:
        raise ValueError(f"is no list of messages, but {_shown(messages)}")
    checked = [_message(number, each) for number, each in enumerate(messages, 1)]
    if checked[-1]["role"] == "assistant":
        raise ValueError("ends with the assistant's message; leave the reply to the model")
    return checked


def filled_in(template: Prompt, prompt: Prompt) -> Prompt:
    """Replaces each `{prompt}` in the template with the prompt's text, or its last message's."""
    text = prompt if isinstance(prompt, str) else prompt[-1]["content"]
    if isinstance(template, list):
        return [{**each, "content": each["content"].replace("{prompt}", text)} for each in template]
    text = template.replace("{prompt}", text)
    # Both rows go through the chat template, or neither does.
    return text if isinstance(prompt, str) else [{"role": "user", "content": text}]


def _message(number: int, message: Any) -> Message:
    if isinstance(message, dict) and isinstance(message.get("role"), str):
        content = message.get("content")
        if isinstance(content, list) and all(map(_is_text_part, content)):
            content = "\n".join(part["text"] for part in content)
        if isinstance(content, str) or (content is None and message.get("tool_calls")):
            # Data set tools pad each message with nulls for the fields that only others have.
            others = {key: each for key, each in sorted(message.items()) if each is not None}
            return {**others, "content": content or ""}
    raise ValueError(
        f'needs a "role" and a text "content" in message {number}, which is {_shown(message)}'
    )


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and isinstance(part.get("text"), str)


def _shown(value: Any) -> str:
    return f"{json.dumps(value, default=repr):.60}"
