"""Where each framework keeps a tracker's clip, and what it says about it."""

import re
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.formats import rl_sar, unitree_rl_lab
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.formats.table import read_config
from sim2real_ros.importing.sources import Sources

# From params/deploy.yaml up to config/, where Unitree's state machine is described.
_LEVELS = 5
_RATE_IN_A_NAME = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)[_-]?(?:hz|fps)(?![a-z])", re.IGNORECASE)


class NoClipError(InputError):
    """The config is the policy's, but its clip is not at hand."""


@dataclass
class ClipSource:
    """What is not known is None."""

    # The order of a CSV's columns. Other clips are in the training's order.
    motors: list[str]
    file: Path | None = None
    anchor: str | None = None
    rate: float | None = None
    start: float | None = None
    end: float | None = None
    # The rate at which the framework plays a CSV of any rate.
    played_at: float | None = None


def rate_in_name(path: Path) -> float | None:
    found = _RATE_IN_A_NAME.findall(path.name)
    return float(found[0]) if len(found) == 1 else None


def _of_rl_sar(sources: Sources) -> ClipSource:
    config = rl_sar.merged(sources.configs)
    motors = config.names("joint_names")
    source = ClipSource(motors, played_at=1 / (config.positive("dt") * config.positive("decimation")))
    if waist := config.indices("waist_joint_indices", len(motors)):
        sources.body.require([motors[waist[-1]]], f"{config.source}: `waist_joint_indices`")
        source.anchor = sources.body.joints[motors[waist[-1]]].child
    for each in sources.configs:
        if name := rl_sar.settings(each).get("motion_file"):
            source.file = Path(each.source).parent / str(name)
    return source


def _state_of(deploy: Path) -> Config | None:
    """The policy's entry in Unitree's config.yaml."""
    folder = deploy.resolve().parent.parent
    for path in (parent / "config.yaml" for parent in folder.parents[:_LEVELS]):
        if path.is_file():
            states = read_config(path).section("FSM").sections().values()
            own = (e for e in states if Path(str(e.tree.get("policy_dir"))).name == folder.name)
            return next(own, None)
    return None


def _of_deploy(config: Config, draft: Draft) -> ClipSource:
    places = config.numbers("joint_ids_map")
    source = ClipSource([joint for _, joint in sorted(zip(places, draft.pose, strict=True))])
    if state := _state_of(Path(config.source)):
        source.rate = state.positive("fps") if state.has("fps") else None
        source.start, source.end = (
            state.number(e) if state.has(e) else None for e in ("time_start", "time_end")
        )
        if state.has("motion_file"):
            source.file = Path(config.source).parent / Path(state.text("motion_file")).name
    return source


def _of_training(config: Config, sources: Sources) -> ClipSource:
    source = ClipSource(sources.body.depth_first())
    for command in config.section("commands").sections().values():
        if command.has("anchor_body_name"):
            source.anchor = command.text("anchor_body_name")
            # The training's path is on another computer.
            file = Path(config.source).parent / Path(str(command.tree.get("motion_file"))).name
            source.file = file if file.is_file() else None
    return source


def clip_source(sources: Sources, draft: Draft) -> ClipSource:
    configs = sources.configs
    if env := next((each for each in configs if "scene" in each.tree), None):
        source = _of_training(env, sources)
    elif configs and rl_sar.recognises(configs[0]):
        source = _of_rl_sar(sources)
    elif configs and unitree_rl_lab.recognises(configs[0]):
        source = _of_deploy(configs[0], draft)
    else:
        source = ClipSource(sources.body.depth_first())
    source.anchor = sources.metadata.get("anchor_body_name") or source.anchor
    return source


def clip_beside(sources: Sources) -> Path:
    folders = dict.fromkeys([*(Path(each.source).parent for each in sources.configs), sources.policy.parent])
    paths = (path for folder in folders for path in folder.iterdir())
    found = sorted({path.resolve() for path in paths if path.suffix.lower() in (".csv", ".npz")})
    if len(found) != 1:
        seen = f"{len(found)} clips lie" if found else "no CSV or NPZ file lies"
        problem = f"{sources.policy} tracks a reference clip, and {seen} beside it or its config"
        raise NoClipError(f"{problem}. Give the clip of the training with --motion.")
    return found[0]
