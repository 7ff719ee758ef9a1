"""Parts what a model thought aloud from what it said."""

import re

_OPEN, _CLOSE = "<think>", "</think>"
_TAG = re.compile(f"({_OPEN}|{_CLOSE})", re.IGNORECASE)
UNCLOSED = f"the reply opens a {_OPEN} block and never closes it. Raise the model's limit of tokens"


def without_thinking(text: str) -> tuple[str | None, str]:
    """The reply, or None if a block is left open, and the thinking."""
    if not _TAG.search(text):
        return text, ""
    said: list[str] = []
    thought: list[str] = []
    is_open = False
    for piece in _TAG.split(text):
        tag = piece.lower()
        if tag == _CLOSE and not is_open:
            # Some chat templates put the opening tag into the prompt.
            said, thought = [], thought + said
        if tag in (_OPEN, _CLOSE):
            is_open = tag == _OPEN
        else:
            (thought if is_open else said).append(piece)
    return (None, text) if is_open else ("".join(said).strip(), "\n".join(thought).strip())
