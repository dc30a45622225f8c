"""The table of formats, and which of them the given files have."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.yaml_tree import plain, read_tree
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.formats import (
    bare,
    isaac_lab,
    mjlab,
    playground,
    rl_sar,
    unitree_rl_gym,
    unitree_rl_lab,
)
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.env import reader as env
from sim2real_ros.importing.joint_orders import JointOrder
from sim2real_ros.importing.sources import Sources


class Format(NamedTuple):
    title: str
    # Is given one order of the model's joints, which is empty if nothing states or suggests one.
    draft: Callable[[Sources, list[str]], Draft]
    # The orders that the files leave possible, likeliest first. None if they name each joint's place.
    joint_orders: Callable[[Sources], list[JointOrder]] | None = None
    recognises: Callable[[Config], bool] = lambda _: False
    # What else may be given with it. Without this, it is one file.
    goes_with: Callable[[Config], bool] = lambda _: False


PLAYGROUND = Format(
    f"{playground.TITLE} (config.json)", playground.draft, playground.joint_orders, playground.recognises
)
_BY_CONFIG = (
    PLAYGROUND,
    Format(
        "Isaac Lab or mjlab (env.yaml)",
        env.draft,
        env.joint_orders,
        env.recognises,
        lambda each: env.is_agent(each) or isaac_lab.recognises(each) or unitree_rl_lab.recognises(each),
    ),
    Format("Isaac Lab (IO descriptors)", isaac_lab.draft, None, isaac_lab.recognises),
    Format(
        "unitree_rl_lab or unitree_rl_mjlab (deploy.yaml)",
        unitree_rl_lab.draft,
        unitree_rl_lab.joint_orders,
        unitree_rl_lab.recognises,
    ),
    Format(
        "unitree_rl_gym",
        unitree_rl_gym.draft,
        unitree_rl_gym.joint_orders,
        unitree_rl_gym.recognises,
        unitree_rl_gym.recognises,
    ),
    Format(
        "rl_sar",
        lambda sources, _: rl_sar.draft(sources.configs, sources.body),
        None,
        rl_sar.recognises,
        rl_sar.recognises,
    ),
)
_MJLAB = Format("mjlab's metadata", mjlab.draft, lambda _: [])
_BARE = Format("the model alone", bare.draft, lambda _: [])
# Where the frameworks leave a run's configs, from the folder of the exported policy.
_FOLDERS, _NAMES = (".", "params", "../params"), ("env.yaml", "agent.yaml", "deploy.yaml", "config.json")


def read_config(path: Path) -> Config:
    return Config(plain(read_tree(path, skip_tags=True)), str(path))


def configs_beside(policy: Path) -> list[Path]:
    for folder in _FOLDERS:
        found = [path for name in _NAMES if (path := (policy.parent / folder / name).resolve()).is_file()]
        found = [path for path in found if not is_foreign(path)]
        if any(path.name != "agent.yaml" for path in found):
            return [path for path in found if path.name != "agent.yaml" or found[0].name == "env.yaml"]
    return []


def _is_known(config: Config) -> bool:
    return any(each.recognises(config) for each in _BY_CONFIG) or env.is_agent(config)


def is_foreign(path: Path) -> bool:
    """Other trainers and tools give their files these names too."""
    try:
        return path.name in ("agent.yaml", "config.json") and not _is_known(read_config(path))
    except InputError:
        return True


def format_of_configs(configs: Sequence[Config]) -> Format:
    for config in configs:
        if not _is_known(config):
            fix = "Leave --config out, and answer the questions in the files instead."
            known = ", ".join(each.title for each in _BY_CONFIG)
            raise InputError(f"{config.source} is no config of {known}. {fix}")
    for found in _BY_CONFIG:
        if first := next(filter(found.recognises, configs), None):
            if other := next((e for e in configs if e is not first and not found.goes_with(e)), None):
                raise InputError(f"{first.source} and {other.source} do not belong together. Give one.")
            return found
    raise InputError(f"{configs[0].source} describes no robot. Add the run's env.yaml with --config.")


def format_of_network(sources: Sources) -> Format:
    if sources.training_body or playground.exported_it(sources):
        return PLAYGROUND
    return _MJLAB if mjlab.recognises(sources.metadata) else _BARE
