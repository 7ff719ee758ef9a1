"""Reads YAML as the text that it looks like. Only the place where a value stands can make it a number or true."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from msgspec import inspect

from harness.base import limits
from harness.base.documents import character_hint, read_text, within_limits
from harness.base.errors import UsageError

_WORDS = {"true": True, "false": False, "null": None, "~": None}
# As in JSON, so 010, 18:00 and +79001234567 are none. Nor is 12e45, which may be an id.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_COUNT = re.compile(r"\+[0-9]{1,9}")
_TAG = re.compile(r"(?:&\S+\s+)?!")
# To YAML a no-break space is a letter, so `- say: hello` would be one text, and be said whole.
_PASTED_SPACE = re.compile(r"^[ -]*(?:[a-z_]+:)?\u00a0", re.MULTILINE)
_CUT_BY_COMMENT = re.compile(r"[ \t]+#\d")
# How many values aliases may add to those that are written out.
_ALIASED_VALUES = 200_000
_Kinds = list[inspect.Type]


def compose(path: Path, text: str) -> yaml.Node | None:
    """Nodes keep their lines and their spelling, so `no` stays a word and a repeated key shows."""
    try:
        root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        rest = text[mark.index :] if mark else ""
        hint = "Use spaces, not tabs." if rest.startswith("\t") else character_hint(rest.lstrip("'"))
        hint = hint or "Check the indentation, and put quotes around a text that holds `: ` or starts with a sign."
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise UsageError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}. {hint}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise UsageError(f"{path}: not valid YAML: {str(error).splitlines()[0]}.") from None
    return root


def read_yaml(path: Path, kind: Any, *, text_keys: Collection[str] = ()) -> Any:
    """Gives data to `convert` to `kind`. All that stands under one of its `text_keys` is text."""
    text = read_text(path)
    if found := _PASTED_SPACE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise UsageError(f"{path}:{line}: {character_hint(found[0][-1])}")
    if (root := compose(path, text)) is None:
        raise UsageError(f"{path}: is empty.")
    reader = _YamlReader(path, text, text_keys)
    return within_limits(lambda: reader.value(root, [inspect.type_info(kind)]), str(path))


class _YamlReader:
    def __init__(self, path: Path, text: str, text_keys: Collection[str]) -> None:
        self._path, self._text, self._text_keys = path, text, text_keys
        self._values_left = len(text) + _ALIASED_VALUES
        self._characters_left = limits.FILE_BYTES

    def value(self, node: yaml.Node, kinds: _Kinds) -> Any:
        """With no `kinds`, a scalar is text."""
        self._vet(node)
        kinds = list(_members(kinds))
        anything = [kind for kind in kinds if isinstance(kind, inspect.AnyType)]
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _plain(node.value, kinds)
        if isinstance(node, yaml.SequenceNode):
            inner = [kind.item_type for kind in kinds if isinstance(kind, inspect.ListType)]
            return [self.value(item, inner + anything) for item in node.value]
        return {key: self.value(item, self._under(key, kinds) + anything) for key, item in self._pairs(node).items()}

    def _under(self, key: str, kinds: _Kinds) -> _Kinds:
        structs = [kind for kind in kinds if isinstance(kind, inspect.StructType) and key not in self._text_keys]
        fields = [field.type for struct in structs for field in struct.fields if field.encode_name == key]
        return fields + [kind.value_type for kind in kinds if isinstance(kind, inspect.DictType)]

    def _pairs(self, node: yaml.Node) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self._fault(node, "`<<` takes the alias of an object, or a list of them.")
        pairs: dict[str, yaml.Node] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._fault(key, 'a key must be text. Put quotes around a text that starts with {{: "{{nonce}}".')
            self._vet(key)
            if key.value in pairs:
                raise self._fault(key, f'duplicate key "{key.value}" in one object. Keep one of them.')
            if node.flow_style and item.value == "" and not item.style:
                raise self._fault(key, f'"{key.value}" has no value. Put quotes around a text that holds a comma.')
            pairs[key.value] = item
        if merged := pairs.pop("<<", None):
            for source in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                self._vet(source)
                pairs = self._pairs(source) | pairs
        return pairs

    def _vet(self, node: yaml.Node) -> None:
        """Refuses what would grow without bound, and what YAML would drop in silence."""
        self._values_left -= 1
        self._characters_left -= len(node.value)
        if min(self._values_left, self._characters_left) < 0:
            raise self._fault(node, "its aliases repeat too much. Write fewer aliases inside aliases.")
        if _TAG.match(self._text, node.start_mark.index):
            raise self._fault(node, "a YAML tag is not read here. Put quotes around a text that starts with !.")
        if (
            isinstance(node, yaml.ScalarNode)
            and not node.style
            and _CUT_BY_COMMENT.match(self._text, node.end_mark.index)
        ):
            raise self._fault(node, "# starts a comment, and would cut this text short. Put quotes around the text.")

    def _fault(self, node: yaml.Node, problem: str) -> UsageError:
        return UsageError(f"{self._path}:{node.start_mark.line + 1}: {problem}")


def _members(kinds: Iterable[inspect.Type]) -> Iterator[inspect.Type]:
    for kind in kinds:
        if isinstance(kind, inspect.UnionType):
            yield from _members(kind.types)
        elif isinstance(kind, inspect.Metadata):
            yield from _members([kind.type])
        else:
            yield kind


def _plain(text: str, kinds: _Kinds) -> Any:
    """A scalar with no quotes."""
    allowed = set(map(type, kinds))
    if not text:
        return None
    if not allowed & {inspect.AnyType, inspect.BoolType, inspect.IntType, inspect.FloatType}:
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return int(text) if _COUNT.fullmatch(text) and not allowed & {inspect.AnyType, inspect.StrType} else text
