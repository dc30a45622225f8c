"""Another project's config, read with errors that name its file and key."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sim2real_ros.files.errors import InputError

_INFINITE = {"inf": math.inf, ".inf": math.inf, "-inf": -math.inf, "-.inf": -math.inf}


class Config:
    def __init__(self, tree: Any, source: str, prefix: str = "") -> None:
        self.source, self._prefix = source, prefix
        if not isinstance(tree, Mapping):
            key = prefix.rstrip(".") or "the file"
            raise InputError(f"{source}: `{key}` should hold `key: value` pairs.")
        self.tree = tree

    def flag(self, key: str, default: bool = False) -> bool:
        if not isinstance(value := self.tree.get(key), bool | None):
            raise self.refuse(key, f"holds `{str(value)[:40]}`. Write true or false.")
        return default if value is None else value

    def sections(self) -> dict[str, "Config"]:
        """The values that hold keys of their own, in order."""
        return {key: self.section(key) for key, value in self.tree.items() if isinstance(value, Mapping)}

    def is_sorted(self) -> bool:
        """The frameworks do not write their keys by name, but PyYAML does unless it is told not to."""
        return len(self.tree) > 3 and list(self.tree) == sorted(self.tree)

    def has(self, key: str) -> bool:
        return self.tree.get(key) not in (None, [], {})

    def refuse(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.source}: `{self._prefix}{key}` {problem}")

    def _value(self, key: str) -> Any:
        if self.tree.get(key) is None:
            raise self.refuse(key, "is missing. Is this the config that was deployed with the policy?")
        return self.tree[key]

    def section(self, key: str) -> "Config":
        return Config(self.tree.get(key) or {}, self.source, f"{self._prefix}{key}.")

    def items(self, key: str) -> list["Config"]:
        return [Config(e, self.source, f"{self._prefix}{key}[{n}].") for n, e in enumerate(self._list(key))]

    def _list(self, key: str) -> list[Any]:
        if not isinstance(value := self._value(key), list):
            raise self.refuse(key, "should be a list. Correct it.")
        return value

    def _number(self, key: str, value: Any) -> float:
        if isinstance(value, str) and value.lower() in _INFINITE:
            return _INFINITE[value.lower()]
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise self.refuse(key, f"holds `{str(value)[:40]}`. Write a number.")
        # Exports print float32 values with all the digits of a double.
        return float(f"{value:.7g}")

    def number(self, key: str) -> float:
        return self._number(key, self._value(key))

    def positive(self, key: str) -> float:
        if not 0 < (value := self.number(key)) < math.inf:
            raise self.refuse(key, f"is {value:g}. Write a number above 0.")
        return value

    def numbers(self, key: str, count: int | None = None, default: float | None = None) -> list[float]:
        """Nested lists are flattened, and one number stands for `count` equal ones."""
        value = self._value(key) if default is None or self.has(key) else default
        if not isinstance(value, list):
            return [self._number(key, value)] * (count or 1)
        rows = (item if isinstance(item, list) else [item] for item in value)
        flat = [self._number(key, each) for row in rows for each in row]
        if count is not None and len(flat) != count:
            raise self.refuse(key, f"has {len(flat)} values where {count} are needed. Correct it.")
        return flat

    def by_name(self, key: str, names: Sequence[str], default: float | None = None) -> dict[str, float]:
        return dict(zip(names, self.numbers(key, len(names), default), strict=True))

    def indices(self, key: str, below: int) -> list[int]:
        values = self.numbers(key) if self.has(key) else []
        if len(set(values)) < len(values) or not all(value in range(below) for value in values):
            raise self.refuse(key, f"should hold different whole numbers from 0 to {below - 1}. Correct it.")
        return [int(value) for value in values]

    def names(self, key: str) -> list[str]:
        """One name stands for a list of one."""
        names = [value] if isinstance(value := self._value(key), str) else self._list(key)
        return ["" if name is None else str(name) for name in names]

    def text(self, key: str) -> str:
        return str(self._value(key))
