"""Flattens a Markdown spec into the blocks that matter to a ledger, each with its line."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from harness.base import limits
from harness.base.text import composed

_SPACE = r"[^\S\n]"
_BULLET = re.compile(rf"^(?:({_SPACE}*)[•◦▪‣·●]{_SPACE}*|[–—−]{_SPACE}+|-(?=[^\W\d]))", re.MULTILINE)
_HEADING = re.compile(r"^###(?=[^\W\d])", re.MULTILINE)
_LEAD = re.compile(rf"^{_SPACE}*(?:(?:[-*+]|#+|\d+[.)]){_SPACE}+)?", re.MULTILINE)
_STATE = re.compile(
    rf"^ ?(?:#{{4,6}} +)?[*_]*(?:state|status|состояние|статус)[*_]*{_SPACE}*[:：–—][*_]*",
    re.MULTILINE | re.IGNORECASE,
)
_DOD = re.compile(
    rf"^ *(?:#{{3,6}} +)?[*_]*(?:dod|definition{_SPACE}of{_SPACE}done|acceptance{_SPACE}+criteria"
    rf"|критерии{_SPACE}(?:готовности|при[её]мки))[*_]*"
    rf"(?:{_SPACE}*\([^()\n]*\)[*_]*)?{_SPACE}*(?:[:：][*_]*|$)",
    re.MULTILINE | re.IGNORECASE,
)
_MARKER = r"(?:[-*+]|\d+[.)])[ \t]"
# Markdown would run the items of a list that is indented by four spaces into one.
_INDENTED_LIST = re.compile(rf"^((?!{_MARKER})\S.*\n+)( {{4,}}+|\t+)({_MARKER}.*(?:\n+\2.*)*)", re.MULTILINE)
_STRUCTURE = re.compile(r"^ *(?:[-*+]|#{3,6}|\d+[.)]) |<(?:li|h3)\b", re.MULTILINE)

Kind = Literal["section", "capability", "subheading", "state", "dod", "item", "text", "probe", "fault"]


class Block(NamedTuple):
    kind: Kind
    line: int
    text: str
    # How many list items it stands in. An item counts itself.
    depth: int = 0


def blocks(source: str) -> Iterator[Block]:
    # An indented list is a list here, and a link definition is text: neither may vanish.
    parser = MarkdownIt("commonmark", {"maxNesting": limits.FILE_NESTING}).disable(["code", "reference"])
    tokens = parser.parse(_regular(source))
    depth = 0
    for index, token in enumerate(tokens):
        line = token.map[0] + 1 if token.map else 0
        if token.nesting == 1 and token.level == limits.FILE_NESTING - 1:
            yield Block("fault", line, f"nested deeper than the limit of {limits.FILE_NESTING} levels.")
        if token.type == "list_item_open":
            depth += 1
            has_text = tokens[index + 1].type == "paragraph_open"
            text = _plain(tokens[index + 2]) if has_text else ""
            label = _DOD.match(text)
            yield Block("dod", line, text[label.end() :].strip(), depth) if label else Block("item", line, text, depth)
        elif token.type == "list_item_close":
            depth -= 1
        elif token.type == "paragraph_open" and tokens[index - 1].type != "list_item_open":
            yield Block("text", line, _plain(tokens[index + 1]), depth)
        elif token.type == "heading_open":
            yield _heading(int(token.tag[1]), line, _plain(tokens[index + 1]))
        elif token.type == "fence":
            yield from _fence(token, line, depth)
        elif token.type == "html_block" and _STRUCTURE.search(re.sub(r"(?s)^\s*<!--.*?-->", "", token.content)):
            yield Block("fault", line, "this HTML hides a list or a heading. Close it, and leave a blank line after.")


def state_in(block: Block) -> str | None:
    """The claim that a block makes, if it stands outside the criteria: there `- State: live` is a label too."""
    if block.kind == "item" and (label := _STATE.match(block.text)):
        return block.text[label.end() :].strip()
    return block.text if block.kind == "state" else None


def _regular(source: str) -> str:
    """Spells what people type as Markdown, line for line. A label becomes a heading, so no paragraph swallows it."""
    source = "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", source))
    source = _HEADING.sub("### ", _BULLET.sub(lambda found: f"{found[1] or ''}- ", source))
    source = _LEAD.sub(lambda found: re.sub(r"[^\S\t]", " ", found[0]), source)
    source = _DOD.sub("###### DoD: ", _STATE.sub("###### State: ", source))
    return _INDENTED_LIST.sub(lambda found: found[1] + found[3].replace(f"\n{found[2]}", "\n"), source) + "\n"


def _heading(level: int, line: int, text: str) -> Block:
    label, _, rest = text.partition(":")
    if level == 6 and label in ("State", "DoD"):
        return Block("state" if label == "State" else "dod", line, rest.strip("*_ "))
    return Block("section" if level < 3 else "capability" if level == 3 else "subheading", line, text)


def _fence(token: Token, line: int, depth: int) -> Iterator[Block]:
    assert token.map
    runs_out = token.map[1] - line == token.content.count("\n")
    if runs_out or re.search(rf"^ *{token.markup}\w", token.content, re.MULTILINE):
        yield Block("fault", line, f"this code fence is not closed, and hides what follows. Add {token.markup}.")
    elif "probe" in token.info.lower().split():
        yield Block("probe", line, token.content, depth)


def _plain(inline: Token) -> str:
    """Without emphasis, links or wrapping, so that none of them changes a criterion."""
    pieces = []
    for child in inline.children or ():
        if child.type == "code_inline":
            pieces.append(f"`{child.content}`")
        elif child.type.endswith("break"):
            pieces.append(" ")
        elif not child.content.startswith("<!--") or child.type != "html_inline":
            pieces.append(child.content)
    return " ".join(composed("".join(pieces)).split())
