"""Writes new YAML files with comments. PyYAML writes each value, and this module lays them out."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from sim2real_ros.files.schema import UNANSWERED

ASSUMED, QUESTION = "Assumed: ", "Needs an answer: "
_WIDTH = 108


class Commented(NamedTuple):
    value: Any
    comment: str


Value = Commented | str | float | Sequence["Value"] | Mapping[str, "Value"] | None
Tree = dict[str, Value]


def assumed(value: Any, why: str) -> Commented:
    return Commented(value, ASSUMED + why)


def question(text: str) -> Commented:
    return Commented(UNANSWERED, QUESTION + text)


def value_of(entry: Any) -> Any:
    return entry.value if isinstance(entry, Commented) else entry


def by_joint(joints: Sequence[str], values: Sequence[float]) -> float | dict[str, float]:
    """By name, so that reordering a list of joints cannot separate a joint from its value."""
    return values[0] if len(set(values)) == 1 else dict(zip(joints, values, strict=True))


def compact(values: Sequence[float]) -> float | list[float]:
    return values[0] if len(set(values)) == 1 else list(values)


def _children(value: Any) -> list[Any]:
    if isinstance(value, Commented):
        return [value.value]
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def comments_in(value: Any) -> Iterator[Commented]:
    if isinstance(value, Commented):
        yield value
    for child in _children(value):
        yield from comments_in(child)


def _flow(value: Any, width: float = float("inf")) -> str:
    # Written as they are, Unicode's own line breaks would be read back as spaces.
    plain = not any(escape in repr(value) for escape in ("\\x85", "\\u2028", "\\u2029"))
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=plain, sort_keys=False, width=width)
    return text.strip()[1:-1]


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return [f"# {line}" for line in textwrap.wrap(printable, _WIDTH - 8, break_on_hyphens=False)]


def _inline(value: Any) -> list[str] | None:
    if any(comments_in(value)):
        return None
    if len(text := _flow(value)) < _WIDTH - 24 or not _children(value):
        return [text]
    numbers = isinstance(value, list) and all(isinstance(item, int | float) for item in value)
    return _flow(value, _WIDTH - 16).split("\n") if numbers else None


def _entry(lead: str, value: Any) -> list[str]:
    if isinstance(value, Commented):
        return [*_comment(value.comment), *_entry(lead, value.value)]
    if inline := _inline(value):
        return [f"{lead} {inline[0]}", *inline[1:]]
    lines = _block(value)
    if lead == "-" and not lines[0].startswith("#"):
        return [f"- {lines[0]}", *(f"  {line}" for line in lines[1:])]
    return [lead, *(f"  {line}" for line in lines)]


def _block(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [line for key, item in value.items() for line in _entry(f"{_flow(key)}:", item)]
    return [line for item in value for line in _entry("-", item)]


def render(heading: Sequence[str], tree: Mapping[str, Value]) -> str:
    lines = [line for paragraph in heading for line in _comment(paragraph)]
    tall = True
    for key, value in tree.items():
        entry = _entry(f"{key}:", value)
        lines += [""] * (tall or len(entry) > 1) + entry
        tall = len(entry) > 1
    return "\n".join([*lines, ""])
