"""Parses YAML into a tree of text with line numbers, within size limits. No tag is ever executed."""

import re
from pathlib import Path
from typing import Any

import yaml

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 100_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD_TYPES = ("str", "int", "float", "bool", "null", "map", "seq", "python/tuple")
_HARMLESS_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in _STANDARD_TYPES)}
_PYTHON_NAME = "tag:yaml.org,2002:python/name:"
_NO_BREAK_SPACES = re.compile(r"(?:^|(?<=[:,-]))[ \xa0]+", re.MULTILINE)
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}(_[0-9]{3})*")
_REAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Scalar(str):
    """The text of one value. The type that is expected there decides if it is a number, a flag or a name."""

    __slots__ = ("line", "quoted")
    line: int
    quoted: bool

    def is_null(self) -> bool:
        return not self.quoted and self.lower() in ("", "~", "null")

    def number(self) -> int | float | None:
        text = self.strip().replace("\N{MINUS SIGN}", "-")
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if _REAL.fullmatch(text) else None


def _scalar(text: str, line: int, quoted: bool) -> Scalar:
    scalar = Scalar(text)
    scalar.line, scalar.quoted = line, quoted
    return scalar


class _Builder:
    def __init__(self, source: str, text: str, skip_tags: bool) -> None:
        self.source = source
        self.events = yaml.parse(text, Loader=_LOADER)
        self.skip_tags = skip_tags
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = 0

    def refuse(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.source}:{line}: {problem}")

    def document(self) -> Any:
        documents = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                tree = self.node(next(self.events), 0)
                if not (isinstance(tree, Scalar) and tree.is_null()):
                    documents.append(tree)
        if len(documents) > 1:
            raise InputError(f"{self.source} holds several YAML documents. Keep one.")
        if not documents:
            raise InputError(f"{self.source} is empty. Add its settings.")
        return documents[0]

    def node(self, event: Any, depth: int) -> Any:
        line, before = event.start_mark.line + 1, self.values
        if depth > MAX_DEPTH:
            raise self.refuse(line, f"nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refuse(line, f"`*{event.anchor}` is not defined above. If a pattern, quote it.")
            value, size = self.anchors[event.anchor]
            self.count(size, line)
            return value
        self.count(1, line)
        foreign = event.tag not in _HARMLESS_TAGS
        if foreign and not self.skip_tags:
            raise self.refuse(line, f"the tag `{event.tag}` is not allowed. Write the value plainly.")
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event.value, line, bool(event.style))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self.events), yaml.SequenceEndEvent):
                value.append(self.node(item, depth + 1))
        else:
            value = self.mapping(depth)
        if foreign:
            name = event.tag.removeprefix(_PYTHON_NAME) if event.tag.startswith(_PYTHON_NAME) else ""
            value = _scalar(name, line, False)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.values - before)
        return value

    def count(self, values: int, line: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise self.refuse(line, f"more than {MAX_VALUES} values, with aliases expanded. Shorten it.")

    def mapping(self, depth: int) -> dict[Scalar, Any]:
        own: dict[Scalar, Any] = {}
        merged: dict[Scalar, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            line = event.start_mark.line + 1 if event.start_mark else 0
            key = self.node(event, depth + 1)
            value = self.node(next(self.events), depth + 1)
            if not isinstance(key, Scalar):
                raise self.refuse(line, "a key must be a plain name, not a list or mapping.")
            if key in own:
                raise self.refuse(line, f"the key `{key}` is repeated. Keep one.")
            if key == "<<" and not key.quoted:
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise self.refuse(line, "`<<` merges mappings only. Point it at one.")
                    merged = base | merged
            else:
                own[key] = value
        return merged | own


def read_yaml_text(path: Path, data: bytes | None = None) -> str:
    """No-break spaces that indent or separate count as spaces: released files may contain them."""
    return _NO_BREAK_SPACES.sub(lambda spaces: " " * len(spaces[0]), read_text(path, MAX_BYTES, data))


def _syntax_fix(line: str) -> str:
    if line.startswith("```"):
        return "Remove the lines that start with ```: they are Markdown."
    return "Indent with spaces, not tabs." if "\t" in line else "Check its indentation, brackets and quotes."


def read_tree(path: Path, skip_tags: bool = False, data: bytes | None = None) -> Any:
    """Return dicts, lists and `Scalar`s. With `skip_tags`, a Python name is text and other tags null."""
    text = read_yaml_text(path, data)
    try:
        return _Builder(str(path), text, skip_tags).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = _syntax_fix("".join(text.split("\n")[line - 1 : line]))
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}. {fix}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: it holds control characters. Remove them.") from error


def plain(tree: Any) -> Any:
    """Turn a tree into ordinary Python values, for files whose types we do not define."""
    if isinstance(tree, dict):
        return {str(key): plain(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [plain(item) for item in tree]
    if tree.is_null():
        return None
    number = tree.number()
    return {"true": True, "false": False}.get(tree.lower(), str(tree)) if number is None else number
