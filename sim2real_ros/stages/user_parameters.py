"""A user's ROS parameter file: whether it can be read, and what it changed."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import ParameterValue
from sim2real_ros.files.storage import read_text
from sim2real_ros.metrics.records.nodes import NodeFacts, Records

_LARGEST = 1 << 20
# These change neither what is tested nor how it is judged. The clock is recorded on its own.
HARMLESS = frozenset(
    {
        "camera",
        "cameras",
        "checkpoint_interval",
        "cpus",
        "duration",
        "folder",
        "hang_timeout",
        "local_channel",
        "lock_memory",
        "niceness",
        "priority",
        "record_at_end",
        "start_timeout",
        "topics",
        "use_sim_time",
    }
)
_OUR_NODES = set(Records.__struct_fields__) - {"nodes"}
# With these a node would drive on something else than the stage has verified.
_VERIFIED = (
    "robot",
    "policy",
    "role",
    "trust",
    "bundle_sha256",
    "admit_to",
    "has_authority",
    "has_candidate",
    "briefing",
    "incumbent",
    "released_file",
)


class Setting(NamedTuple):
    nodes: str
    name: str
    value: Any


def _settings_in(
    tree: yaml.Node | None, loader: yaml.SafeLoader, path: Path, nodes: tuple[str, ...] = ()
) -> Iterator[Setting]:
    """From YAML's own tree, as rcl takes every one of two sections with the same name."""
    if not isinstance(tree, yaml.MappingNode) or not tree.value or len(nodes) > 8:
        fix = "Put the values under `/**/NODE:` and `ros__parameters:`."
        raise InputError(f"{path} is no ROS parameter file. {fix}")
    for key, branch in tree.value:
        if key.value == "ros__parameters" and nodes and isinstance(branch, yaml.MappingNode):
            for name, value in branch.value:
                if value.value == "" and not value.style:
                    line = name.start_mark.line + 1
                    raise InputError(f"{path}:{line}: `{name.value}` is empty. Give a value, or remove it.")
                yield Setting("/".join(nodes), str(name.value), loader.construct_object(value, deep=True))
        else:
            yield from _settings_in(branch, loader, path, (*nodes, str(key.value)))


def _may_be_ours(nodes: str) -> bool:
    """rclpy matches a section's name as a regular expression, so only a plain one is surely another's."""
    plain = re.fullmatch(r"(?:[\w/*]*/)?(\w+)", nodes)
    return not plain or plain[1] in _OUR_NODES


def read_user_parameters(path: Path | None) -> list[Setting]:
    """Those for a stage's nodes. Checked here, as rcl would answer a bad file with a traceback in each."""
    if path is None:
        return []
    try:
        loader = yaml.SafeLoader(read_text(path, _LARGEST))
        return [e for e in _settings_in(loader.get_single_node(), loader, path) if _may_be_ours(e.nodes)]
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def check_verified(path: Path | None, planned: Sequence[Mapping[str, ParameterValue]]) -> None:
    """`planned` has each node's parameters if the stage verifies its bundles, and is empty otherwise."""
    changed = {
        name
        for _, name, value in read_user_parameters(path)
        if name in _VERIFIED and any(each.get(name, value) != value for each in planned)
    }
    if changed:
        names = ", ".join(f"`{name}`" for name in sorted(changed))
        fix = "Remove that, and use the stage's own options."
        raise InputError(f"{path} sets {names}, so the nodes would not run what --trust has verified. {fix}")


def _same(ours: Any, theirs: Any) -> bool:
    both_numbers = isinstance(ours, float) and isinstance(theirs, float)
    return math.isclose(ours, theirs, abs_tol=1e-9) if both_numbers else bool(ours == theirs)


def overridden(planned: Mapping[str, ParameterValue], node: NodeFacts) -> dict[str, ParameterValue]:
    """The parameters that a node says it ran with, where they are not the stage's."""
    return {
        name: value
        for name, value in node.parameters.items()
        if not (_same(planned[name], value) if name in planned else name in node.default_parameters)
    }
