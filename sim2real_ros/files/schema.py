"""Typed settings from a YAML tree, with errors that name the line, the key and the fix."""

import math
import types
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.yaml_tree import Scalar, plain, read_tree

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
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
    """A key that was left empty would switch a protection off unnoticed, so only `null` may do that."""


S = TypeVar("S", bound=Section)


def load(path: Path, section: type[S], data: bytes | None = None) -> S:
    tree = read_tree(path, data=data)
    version = tree.get("format") if isinstance(tree, dict) else None
    if isinstance(version, Scalar) and (version.number() or 0) > 1:
        raise InputError(
            f"{path}:{version.line}: `format: {version}` is newer than this release. Upgrade it."
        )
    return cast("S", _Decoder(path).value(tree, section, ""))


def without_defaults(value: Any) -> Any:
    """As plain values. A hash of this stays the same when a later release adds a key."""
    if isinstance(value, msgspec.Struct):
        given = ((field, getattr(value, field.name)) for field in msgspec.structs.fields(value))
        return {
            field.encode_name: without_defaults(each)
            for field, each in given
            if each
            != (field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory())
        }
    if isinstance(value, dict):
        return {key: without_defaults(each) for key, each in value.items()}
    return [without_defaults(each) for each in value] if isinstance(value, list | tuple) else value


def _bare(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and get_origin(kind) is None and issubclass(kind, Section)


def _shape(kind: Any) -> type:
    bare = _bare(kind)
    if _is_section(bare) or get_origin(bare) is dict:
        return dict
    return list if get_origin(bare) in (list, tuple) else Scalar


def _wanted(kind: Any) -> str:
    shapes: dict[type, str] = {dict: "`key: value` pairs", list: "a list"}
    words = {float: "a number", int: "a whole number", bool: "true or false"}
    return shapes.get(_shape(kind)) or words.get(_bare(kind), "text")


def _first_line(tree: Any) -> int | None:
    while isinstance(tree, dict | list) and tree:
        tree = next(iter(tree))
    return tree.line if isinstance(tree, Scalar) else None


class _Decoder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def refuse(self, tree: Any, key: str, problem: str) -> InputError:
        line = _first_line(tree)
        place = f"{self.path}:{line}" if line else str(self.path)
        return InputError(f"{place}: `{key}` {problem}" if key else f"{place}: the file {problem}")

    def value(self, tree: Any, kind: Any, key: str) -> Any:
        if isinstance(tree, Scalar) and tree == UNANSWERED:
            raise self.refuse(
                tree, key, f"still needs an answer. Replace {UNANSWERED}; its comment says how."
            )
        bare = _bare(kind)
        if bare is Any:
            return plain(tree)
        options = get_args(bare) if get_origin(bare) in (Union, types.UnionType) else (kind,)
        if isinstance(tree, Scalar) and tree.is_null():
            if type(None) in options:
                return None
            if _shape(options[0]) is dict:
                tree = {}
        options = tuple(option for option in options if option is not type(None))
        fitting = [option for option in options if isinstance(tree, _shape(option))]
        if not fitting or (isinstance(tree, Scalar) and tree.is_null()):
            shapes: dict[type, str] = {dict: "a mapping", list: "a list"}
            found = shapes.get(type(tree), f"`{tree[:40]}`" if isinstance(tree, str) and tree else "empty")
            wanted = " or ".join(dict.fromkeys(_wanted(option) for option in options))
            raise self.refuse(tree, key, f"is {found}. Write {wanted}.")
        chosen = fitting[0]
        if _is_section(_bare(chosen)):
            return self.section(tree, _bare(chosen), key)
        if isinstance(tree, dict):
            item = get_args(_bare(chosen))[1]
            return {str(name): self.value(value, item, f"{key}.{name}") for name, value in tree.items()}
        if isinstance(tree, list):
            return self.sequence(tree, _bare(chosen), key)
        return self.scalar(tree, chosen, key)

    def section(self, tree: dict[Scalar, Any], section: type[Section], key: str) -> Section:
        fields = {field.encode_name: field for field in msgspec.structs.fields(section)}
        prefix = f"{key}." if key else ""
        for name in tree:
            if name not in fields:
                raise self.refuse(name, prefix + name[:60], f"is not a known key. {suggest(name, fields)}")
            if issubclass(section, Safeguards) and isinstance(tree[name], Scalar) and not tree[name]:
                raise self.refuse(name, prefix + name, "is empty. Give it a value, or remove the key.")
        for needed, field in fields.items():
            if field.required and needed not in tree:
                example = ": 1" if needed == "format" else ""
                raise self.refuse(tree, prefix + needed, f"is missing. Add `{needed}{example}`.")
        values = {
            fields[name].name: self.value(value, fields[name].type, prefix + name)
            for name, value in tree.items()
        }
        return section(**values)

    def sequence(self, tree: list[Any], kind: Any, key: str) -> Any:
        items = get_args(kind)
        if get_origin(kind) is list:
            return [self.value(value, items[0], f"{key}[{i}]") for i, value in enumerate(tree)]
        if len(tree) != len(items):
            raise self.refuse(tree, key, f"has {len(tree)} values. Write {len(items)}.")
        return tuple(self.value(tree[i], item, f"{key}[{i}]") for i, item in enumerate(items))

    def scalar(self, text: Scalar, kind: Any, key: str) -> Any:
        bare = _bare(kind)
        value: Any = str(text)
        if get_origin(bare) is Literal:
            choices = {str(choice): choice for choice in get_args(bare)}
            if text not in choices:
                raise self.refuse(text, key, f"cannot be `{text[:40]}`. {suggest(text, choices)}")
            return choices[text]
        if bare is bool:
            value = _TRUTH.get(text.lower())
        elif bare in (int, float):
            value = text.number()
            if value is not None and not math.isfinite(value):
                value = None
            elif value is not None and bare is int:
                value = int(value) if value == int(value) else None
        if value is None:
            hint = " Use a point for decimals." if "," in text else ""
            raise self.refuse(text, key, f"is `{text[:40]}`. Write {_wanted(kind)}, with no unit.{hint}")
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            bound = str(error).replace("`float`", "a number").replace("`int`", "a whole number")
            raise self.refuse(text, key, f"is `{text[:40]}`. {bound}.") from error
