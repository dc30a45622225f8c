"""Joints as the training selects them: by regular expressions over the simulator's list."""

import re
from collections.abc import Callable, Mapping, Sequence

from sim2real_ros.importing.formats.config import Config

# A robot's USD file and its URDF often differ by this alone.
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "": lambda name: name,
    "without `_joint` at their end": lambda name: name.removesuffix("_joint"),
    "with `_joint` at their end": lambda name: f"{name}_joint",
    "with `_` for each `-`, `.` or `/`": lambda name: re.sub(r"\W", "_", name),
}


def _compiled(spec: Config, key: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise spec.refuse(key, f"holds `{pattern}`, which is no regular expression ({error}).") from error


class Joints:
    """`order` has the model's names. `samples` are patterns that show how the training spelt them."""

    def __init__(self, order: Sequence[str], model: str, samples: Sequence[tuple[Config, str]]) -> None:
        self.order, self._model = list(order), model
        patterns = [_compiled(spec, key, each) for spec, key in samples for each in spec.names(key)]

        def matches(spelling: str) -> int:
            names = list(map(_SPELLINGS[spelling], order))
            return sum(any(map(pattern.fullmatch, names)) for pattern in patterns)

        self.spelling = max(_SPELLINGS, key=matches)
        self._spelt = _SPELLINGS[self.spelling]

    def matching(self, spec: Config, key: str, among: Sequence[str] | None = None) -> list[str]:
        """In the simulator's order, or pattern by pattern if `preserve_order` is set."""
        among, found = self.order if among is None else among, []
        for pattern in spec.names(key):
            matches = _compiled(spec, key, pattern).fullmatch
            if not (names := [name for name in among if matches(self._spelt(name))]):
                fix = "Give the model that the policy was trained on, or one with the same joint names."
                raise spec.refuse(key, f"has `{pattern}`, which matches no joint of {self._model}. {fix}")
            found += [name for name in names if name not in found]
        return found if spec.flag("preserve_order") else [name for name in among if name in found]

    def keys(self, spec: Config, key: str, joints: Sequence[str], prefix: bool = False) -> dict[str, str]:
        """For each joint, the first pattern that matches it in the mapping under `key`."""
        found: dict[str, str] = {}
        for pattern in spec.section(key).tree:
            compiled = _compiled(spec, key, pattern)
            matches = compiled.match if prefix else compiled.fullmatch
            found = {name: pattern for name in joints if matches(self._spelt(name))} | found
        return found

    def values(
        self, spec: Config, key: str, joints: Sequence[str], default: float | None, prefix: bool = False
    ) -> dict[str, float]:
        """From one number or a mapping by pattern. With no default, joints that it omits are left out."""
        found = {} if default is None else dict.fromkeys(joints, default)
        if isinstance(spec.tree.get(key), Mapping):
            keys = self.keys(spec, key, joints, prefix)
            return found | {name: spec.section(key).number(pattern) for name, pattern in keys.items()}
        return dict.fromkeys(joints, spec.number(key)) if spec.has(key) else found
