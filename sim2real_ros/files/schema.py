"""Loads a YAML file into msgspec structs. An error names the file, the line, the key and the fix."""

import math
import re
import types
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

import msgspec

from sim2real_ros.files.errors import InputError, check_format, suggest
from sim2real_ros.files.yaml_tree import Scalar, plain, read_tree

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
# Bounded, so that milliseconds or per cent are not taken for these.
MOST_DELAY = 2.0
Delay = Annotated[float, msgspec.Meta(ge=0, le=MOST_DELAY)]
Share = Annotated[float, msgspec.Meta(gt=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
Vector = tuple[float, float, float]

# What an importer writes where only the user knows the value.
UNANSWERED = "NEEDS_ANSWER"

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def doc(text: str) -> msgspec.Meta:
    """Describe a key once, for the JSON Schema and the reference page."""
    return msgspec.Meta(description=text)


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Safeguards(Section, frozen=True, kw_only=True):
    """Settings that protect the robot. An empty key is an error here: only `null` switches one off."""


S = TypeVar("S", bound=Section)


def load(path: Path, section: type[S], data: bytes | None = None) -> S:
    tree = read_tree(path, data=data)
    version = tree.get("format") if isinstance(tree, dict) else None
    if isinstance(version, Scalar) and (version.number() or 0) > 1:
        check_format(f"{path}:{version.line}", version)
    root = _Entry(path, "", tree, section)
    try:
        return msgspec.convert(root.value(), section)
    except msgspec.ValidationError as error:
        raise root.first_error() or root.error(f"is not valid: {error}.") from error


def _default(field: msgspec.structs.FieldInfo) -> object:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def without_defaults(value: Any) -> Any:
    """As plain values. A hash of this stays the same when a later release adds a key."""
    if isinstance(value, msgspec.Struct):
        given = ((field, getattr(value, field.name)) for field in msgspec.structs.fields(value))
        return {field.encode_name: without_defaults(each) for field, each in given if each != _default(field)}
    if isinstance(value, dict):
        return {key: without_defaults(each) for key, each in value.items()}
    return [without_defaults(each) for each in value] if isinstance(value, list | tuple) else value


def _options(kind: Any) -> list[Any]:
    """The types that `kind` allows, without their annotations."""
    if get_origin(kind) is Annotated:
        return _options(get_args(kind)[0])
    if get_origin(kind) in (Union, types.UnionType):
        return [option for each in get_args(kind) for option in _options(each)]
    return [kind]


@cache
def _fields(kind: Any) -> dict[str, msgspec.structs.FieldInfo]:
    is_section = isinstance(kind, type) and issubclass(kind, Section)
    return {field.encode_name: field for field in msgspec.structs.fields(kind)} if is_section else {}


def _shape(kind: Any) -> type:
    if _fields(kind) or get_origin(kind) is dict:
        return dict
    return list if get_origin(kind) in (list, tuple) else Scalar


def _wanted(kind: Any) -> str:
    words = {dict: "`key: value` pairs", list: "a list", float: "a number", int: "a whole number"}
    return words.get(_shape(kind)) or (words | {bool: "true or false"}).get(kind, "text")


def _resolve(text: Scalar, kind: Any) -> object:
    """`010` and `no` are a number and a flag only where one is expected. What does not fit stays text."""
    if kind is bool:
        return _TRUTH.get(text.lower(), str(text))
    if kind in (int, float) and (number := text.number()) is not None and math.isfinite(number):
        return int(number) if kind is int and number == int(number) else number
    return next((choice for choice in get_args(kind) if str(choice) == text), str(text))


class _Entry(NamedTuple):
    """A part of the YAML tree, with the type that is expected there. msgspec does the validation."""

    path: Path
    key: str
    node: Any
    kind: Any

    def matching_type(self) -> Any:
        """Of a union, the member that has the node's shape."""
        options = (each for each in _options(self.kind) if each is not type(None))
        return next((each for each in options if isinstance(self.node, _shape(each))), None)

    def child(self, name: str | int, node: Any, kind: Any = Any) -> "_Entry":
        key = f"{self.key}[{name}]" if isinstance(name, int) else f"{self.key}.{name[:60]}".removeprefix(".")
        return _Entry(self.path, key, node, kind)

    def children(self) -> "list[_Entry]":
        kind = self.matching_type()
        fields, items = _fields(kind), get_args(kind)
        if isinstance(self.node, dict):
            known, other = {name: each.type for name, each in fields.items()}, items[-1] if items else Any
            return [self.child(name, node, known.get(name, other)) for name, node in self.node.items()]
        kinds = chain(items, repeat(items[-1] if get_origin(kind) is list else Any))
        nodes = self.node if isinstance(self.node, list) else []
        return [self.child(index, node, next(kinds)) for index, node in enumerate(nodes)]

    def value(self) -> Any:
        """As plain Python values, for msgspec."""
        node, options = self.node, _options(self.kind)
        if node == UNANSWERED:
            raise self.error(f"still needs an answer. Replace {UNANSWERED}; its comment says how.")
        if options == [Any]:
            return plain(node)
        if isinstance(node, list):
            return [child.value() for child in self.children()]
        if isinstance(node, dict):
            kind, children = self.matching_type(), self.children()
            for child in children if _fields(kind) and issubclass(kind, Safeguards) else ():
                if child.node == "" and child.kind is not Any:
                    raise child.error("is empty. Give it a value, or remove the key.")
            return {str(name): child.value() for name, child in zip(node, children, strict=True)}
        if node.is_null():
            return {} if _shape(options[0]) is dict and type(None) not in options else None
        return _resolve(node, self.matching_type())

    def first_error(self) -> InputError | None:
        """For the innermost part that msgspec rejects. Its own message lacks the line and the fix."""
        try:
            msgspec.convert(self.value(), self.kind)
        except msgspec.ValidationError as error:
            inner = (child.first_error() for child in self.children())
            return self.key_error() or next(filter(None, inner), None) or self.error(self.problem(str(error)))
        return None

    def key_error(self) -> InputError | None:
        node = {} if self.value() == {} else self.node
        fields = _fields(self._replace(node=node).matching_type())
        for name in node if fields else ():
            if name not in fields:
                return self.child(name, name).error(f"is not a known key. {suggest(name, fields)}")
        for name, field in fields.items():
            if field.required and name not in node:
                example = f"{name}: 1" if name == "format" else name
                return self.child(name, self.node).error(f"is missing. Add `{example}`.")
        return None

    def problem(self, message: str) -> str:
        node, kind = self.node, self.matching_type()
        found = "a mapping" if isinstance(node, dict) else "a list"
        if isinstance(node, Scalar):
            found = f"`{node[:40]}`" if node else "empty"
        if kind is None or self.value() is None:
            wanted = (_wanted(each) for each in _options(self.kind) if each is not type(None))
            return f"is {found}. Write {' or '.join(dict.fromkeys(wanted))}."
        if length := re.search(r"`array` of length \D*(\d+)", message):
            return f"has {len(node)} values. Write {length[1]}."
        if get_origin(kind) is Literal:
            return f"cannot be {found}. {suggest(node, map(str, get_args(kind)))}"
        if ", got `" in message:
            hint = " Use a point for decimals, and no comma between thousands." if "," in node else ""
            return f"is {found}. Write {_wanted(kind)}, with no unit.{hint}"
        return f"is {found}. {message.replace('`float`', 'a number').replace('`int`', 'a whole number')}."

    def error(self, problem: str) -> InputError:
        first = self.node
        while isinstance(first, dict | list) and first:
            first = next(iter(first))
        place = f"{self.path}:{first.line}" if isinstance(first, Scalar) else self.path
        return InputError(f"{place}: `{self.key}` {problem}" if self.key else f"{place}: the file {problem}")
