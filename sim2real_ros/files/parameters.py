"""A node's ROS parameters: each one's name, default and description are written once."""

from pathlib import Path
from typing import Any, Generic, TypeVar

from sim2real_ros.files.errors import InputError

Value = TypeVar("Value", bool, int, float, str, list[str])
ParameterValue = bool | int | float | str | list[str]


class Parameter(Generic[Value]):
    """An attribute of a ParameterSet. It has the type of its default."""

    def __init__(self, default: Value, description: str) -> None:
        self.default: Value = default
        self.description = description

    def __get__(self, instance: object, owner: type) -> Value:
        return self.default


class ParameterSet:
    def __init__(self, **values: ParameterValue) -> None:
        vars(self).update(values)

    @classmethod
    def declared(cls) -> dict[str, Parameter[Any]]:
        attributes = (item for kind in reversed(cls.__mro__) for item in vars(kind).items())
        return {name: each for name, each in attributes if isinstance(each, Parameter)}

    def at_default(self) -> list[str]:
        return [name for name, each in self.declared().items() if getattr(self, name) == each.default]

    def path(self, name: str) -> Path:
        if not (text := getattr(self, name)):
            raise InputError(f"The parameter `{name}` is empty. Give its path.")
        return Path(text).expanduser().absolute()
