"""A response's shape without its content, and the expressions that would read something from it."""

import re
from collections.abc import Container, Iterator
from difflib import SequenceMatcher
from typing import Any

from harness.base.errors import CallError
from harness.base.text import as_json, as_text, clip
from harness.target.expressions import evaluate, parse_body
from harness.target.response import Response, kind_of

_DEPTH = 8
_ROWS_SAMPLED = 50
_KEYS_SAMPLED = 60
_PATHS_SHOWN = 25
_SUGGESTIONS = 3
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_NAME = re.compile(r"[A-Za-z_@$][\w.:@$-]{0,39}", re.ASCII)
_CSS_NAME = re.compile(r"[A-Za-z][A-Za-z_-]*")
_HTML = re.compile(r"\s*<(!doctype|!--|html|head|body|div|p\b|span|section|main|ul|table)", re.IGNORECASE)
_SOUNDS_LIKE_A_REPLY = re.compile("repl|answer|speech|respon|assistant|bot|message|text")
_ENDS_LIKE_A_REPLY = re.compile("(reply|answer|speech|response|message|text|content|body)$", re.IGNORECASE)
_STREAM_TYPE = re.compile("event-stream|ndjson")
# A lone name that is compared with, or is a function's last argument in double quotes.
_TEXT_AS_KEY = re.compile(r"""([=!]=\s*|,\s*(?="[^"]*"\s*\)))("?)((?<=")[^"']+|[A-Za-z_]\w*)\2(?![\w.(\[])""")
_RUSSIAN = re.compile("[а-я]", re.IGNORECASE)


def is_html(response: Response) -> bool:
    is_text = isinstance(response.view["body"], str) and response.view["redirect"] is None
    return is_text and bool(_HTML.match(response.text) or "html" in response.view["headers"].get("content-type", ""))


def is_stream(response: Response) -> bool:
    content_type = response.view["headers"].get("content-type", "")
    return isinstance(response.view["body"], str) and bool(_STREAM_TYPE.search(content_type))


def with_texts_quoted(expression: str, keys: Container[str] = ()) -> str:
    """To JMESPath, "user" is a key and 'user' is a text. `keys` are the names that really are keys."""
    return _TEXT_AS_KEY.sub(lambda found: found[0] if found[3] in keys else f"{found[1]}'{found[3]}'", expression)


def paths(response: Response) -> dict[str, list[Any]]:
    """Each place in a response, as an expression, with the values found there. Long lists are sampled."""
    root = "body" if response.view["redirect"] is None else "redirect"
    found: dict[str, list[Any]] = {}

    def visit(path: str, value: Any, depth: int) -> None:
        found.setdefault(path, []).append(value)
        if depth < _DEPTH:
            for inner, item in _children(path, value):
                visit(inner, item, depth + 1)

    visit(root, response.view[root], 0)
    return found


def outline(response: Response) -> list[str]:
    kinds = {response.secrets.hide(path): _kinds(values) for path, values in paths(response).items()}
    shown = sorted(kinds, key=lambda path: path.count("."))[:_PATHS_SHOWN]
    width = min(60, max(map(len, shown)))
    lines = [f"{clip(path, 200):{width}}  {kind}" for path, kind in kinds.items() if path in shown]
    return lines + [f"and {len(kinds) - len(shown):,} more"] * (len(kinds) > len(shown))


def suggest(response: Response, key: str, expression: str) -> list[str]:
    """Expressions that give what `key` needs from this very response, the likeliest first."""
    scores = {}
    for candidate in dict.fromkeys(_candidates(response, key, expression)):
        try:
            value = evaluate(candidate, response.view)
        except CallError:
            continue
        if _fits(key, value) and (key != "reply" or _could_be_speech(candidate, as_text(value))):
            scores[candidate] = SequenceMatcher(None, expression, candidate).ratio()
            if key == "reply":
                scores[candidate] += bool(_SOUNDS_LIKE_A_REPLY.search(candidate))
                scores[candidate] += 2 * bool(_RUSSIAN.search(as_text(value)))
    return sorted(scores, key=scores.__getitem__, reverse=True)[:_SUGGESTIONS]


def unique_columns(rows: list[Any]) -> list[str]:
    """What could serve as a store's `key`."""
    if not all(isinstance(row, dict) for row in rows):
        return ["@"] if len(set(map(as_json, rows))) == len(rows) else []
    names = [name for row in rows[:1] for name in row if all(other.get(name) is not None for other in rows)]
    unique = [name for name in names if len({as_json(row[name]) for row in rows}) == len(rows)]
    return [_quoted(name) for name in sorted(unique, key=lambda name: "id" not in name.lower())[:_SUGGESTIONS]]


def _children(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        yield from ((f"{path}[]", item) for item in value[:_ROWS_SAMPLED])
    elif isinstance(value, dict):
        for name in list(value)[:_KEYS_SAMPLED]:
            # A key that is no programmer's name is the owner's data, as in {"молоко": {...}}.
            yield f"{path}.{_quoted(name) if _NAME.fullmatch(name) else '*'}", value[name]
    elif isinstance(value, str) and value[:1] in ("{", "[") and not isinstance(inner := parse_body(value), str):
        yield f"from_json({path})", inner


def _quoted(name: str) -> str:
    return name if _IDENTIFIER.fullmatch(name) else as_json(name)


def _kinds(values: list[Any]) -> str:
    if len(values) == 1 and isinstance(values[0], list):
        return f"a list of {len(values[0]):,}"
    return " or ".join(dict.fromkeys(map(kind_of, values)))


def _candidates(response: Response, key: str, expression: str) -> Iterator[str]:
    if is_stream(response):
        return
    if (quoted := with_texts_quoted(expression)) != expression:
        yield quoted
    if is_html(response):
        # A page is no evidence of what a store holds, so only a reply is looked for in it.
        yield from (f"select(body, '{selector}')[-1]" for selector in _selectors(response.text) if key == "reply")
        return
    for path, (value, *_) in paths(response).items():
        if "[]" in path and (key != "reply" or path.endswith("[]")):
            continue
        if value is None and path == expression and key in ("rows", "count"):
            # Go writes an empty slice as null.
            yield f"{path} || `{'[]' if key == 'rows' else 0}`"
        elif key == "count" and isinstance(value, list):
            yield f"length({path})"
        elif key == "ok" and isinstance(value, str) and _NAME.fullmatch(value):
            yield f"{path} == '{value}'"
        else:
            yield path


def _selectors(page: str) -> list[str]:
    """Of the nearest named element around each Russian text. Trying one parses the page, so few are kept."""
    from bs4 import BeautifulSoup

    found: dict[str, None] = {}
    for text in BeautifulSoup(page, "html.parser").find_all(string=_RUSSIAN):
        for tag in text.parents:
            names = [f"#{name}" for name in tag.get_attribute_list("id") if _CSS_NAME.fullmatch(name)]
            classes = "".join(f".{name}" for name in tag.get_attribute_list("class") if _CSS_NAME.fullmatch(name))
            if names or classes:
                found[names[0] if names else classes] = None
                break
    return sorted(found, key=lambda selector: not _SOUNDS_LIKE_A_REPLY.search(selector))[:_SUGGESTIONS]


def _could_be_speech(expression: str, text: str) -> bool:
    """An id or a language code is text too, and would make every check of a reply meaningless."""
    return " " in text or bool(_RUSSIAN.search(text) or _ENDS_LIKE_A_REPLY.search(expression))


def _fits(key: str, value: Any) -> bool:
    if key == "reply":
        parts = value if isinstance(value, list) else [value]
        return bool(parts) and all(isinstance(part, str) for part in parts)
    kinds = {"count": int, "rows": list, "ok": bool, "truncated": bool, "value": bool}
    return type(value) is kinds[key] if key in kinds else not isinstance(value, dict | list | None)
