"""Adds `motion` to the draft of a policy that reads a clip, and suits the robot file to that clip."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import locate
from sim2real_ros.importing.body import Body
from sim2real_ros.importing.draft import Draft, term
from sim2real_ros.importing.mounting import base_of
from sim2real_ros.importing.request import ImportRequest
from sim2real_ros.importing.sources import Sources
from sim2real_ros.importing.tracking.anchor import chain_to, root_link
from sim2real_ros.importing.tracking.clip_source import (
    ClipSource,
    NoClipError,
    clip_beside,
    clip_source,
    rate_in_name,
)
from sim2real_ros.importing.yaml_text import Commented, Tree, assumed, value_of
from sim2real_ros.policy.portable import CONTRACT, clip_files, policy_files
from sim2real_ros.policy.settings import ContractFile
from sim2real_ros.policy.tracking.clip import Clip
from sim2real_ros.policy.tracking.clip_files import FRAME_INPUT, StoredClip, is_model, read_clip
from sim2real_ros.policy.tracking.settings import Motion
from sim2real_ros.policy.tracking.tracker import WATCHED
from sim2real_ros.robot import rotations
from sim2real_ros.robot.joints import per_joint

_USUAL_ANCHOR = "torso_link"
# In m/s and rad/s RMS, of the base and the joints. A clip that is faster at one of its ends is in motion.
_CALM_BASE, _CALM_JOINTS = 0.3, 1.5
# The mean tilt of a clip that is danced on the feet is less, in rad.
_UPRIGHT = 0.35


def _terms(draft: Draft) -> list[Tree]:
    entries = value_of(draft.contract["observations"])
    return list(map(value_of, entries)) if isinstance(entries, list) else []


def _stored(sources: Sources, source: ClipSource, given: Path | None) -> tuple[Path, str, StoredClip, bytes]:
    """The clip's file, its name in the imported folder, and its content."""
    if not given and sources.network and FRAME_INPUT in sources.network.inputs:
        data = sources.network.onnx
        return sources.policy, "policy.onnx", read_clip(Path("policy.onnx"), {"policy.onnx": data}), data
    if not given and source.file and not source.file.is_file():
        raise NoClipError(
            f"The config names the clip {source.file}, which is missing. Give it with --motion."
        )
    path = given or source.file or clip_beside(sources)
    if is_model(path):
        raise InputError(f"--motion is {path}, a model. Give the clip as CSV or NPZ.")
    files = clip_files(path)
    data = files[path.name]
    return path, "motion.npz" if data[:2] == b"PK" else "motion.csv", read_clip(path, files), data


def _rate(path: Path, name: str, source: ClipSource, ticks: float, given: float | None) -> Tree:
    if given:
        return {"rate": given}
    if name != "motion.csv":
        return {"rate": assumed(ticks, "the training played one frame on each tick.")}
    if source.rate:
        return {"rate": source.rate}
    if named := rate_in_name(path):
        other = source.played_at and not math.isclose(source.played_at, named)
        played = f" rl_sar plays it at {source.played_at:g}." if other else ""
        return {"rate": assumed(named, f"as the name {path.name} says, and as in training.{played}")}
    if source.played_at:
        return {"rate": assumed(round(source.played_at, 3), "rl_sar plays one frame on each tick.")}
    raise NoClipError(f"{path} does not say how many frames it has per second. Give that with --motion-rate.")


def _layout(name: str, stored: StoredClip, source: ClipSource, sources: Sources, draft: Draft) -> Tree:
    keys, in_columns = Tree(), name == "motion.csv"
    if not stored.joints:
        order = "the order of the motors" if in_columns else "the order of the training"
        keys["joints"] = assumed(source.motors if in_columns else list(draft.pose), f"the clip has {order}.")
    if in_columns and not stored.quaternion_order:
        keys["quaternion_order"] = assumed("xyzw", "as in the CSV clips of Unitree and BeyondMimic.")
    anchor = source.anchor or _USUAL_ANCHOR
    bodies = [each.strip() for each in sources.metadata.get("body_names", "").split(",")]
    if name == "policy.onnx" and anchor in bodies:
        base = root_link(sources.body)
        own: Tree = {"body": bodies.index(anchor), "body_is": "anchor"}
        keys |= {"body": bodies.index(base)} if base in bodies else own
    chain = chain_to(anchor, sources.body, "The training" if source.anchor else "The usual training")
    keys["anchor"] = (
        Commented(chain, f"To {anchor}.") if source.anchor else assumed(chain, f"it is {anchor}.")
    )
    return keys


def _other_order(stored: StoredClip, motion: Motion) -> str | None:
    """The other order of the quaternions, if only that one has the robot upright.

    The fall limits are made to suit the clip, so nothing later would refuse one that is upside down.
    """
    values = stored.quaternions[:, motion.body]
    tilts = {
        order: np.array([rotations.tilt(q) for q in values[:, [order.index(e) for e in "xyzw"]].tolist()])
        for order in ("xyzw", "wxyz")
    }
    usual = tilts.pop(stored.quaternion_order or motion.quaternion_order or "wxyz")
    order, other = tilts.popitem()
    # In the other order a cartwheel is an upright spin, but it starts upright in its own.
    is_better = other.mean() < _UPRIGHT < min(usual.mean() / 2, usual[0])
    return order if is_better and not stored.quaternion_order else None


def _span(source: ClipSource, seconds: float) -> Tree:
    given = {"start": source.start, "end": source.end}
    within = {key: value for key, value in given.items() if value and 0 < value < seconds}
    return {key: Commented(value, "As in Unitree's config.yaml.") for key, value in within.items()}


def _kinematic_error(stored: StoredClip, clip: Clip, order: str) -> float:
    """How far the anchor, as the model and the joint order give it, turns from the nearest stored body."""
    ticks = [tick for tick, number in enumerate(clip.numbers) if abs(number - round(number)) < 1e-3]
    ours = np.array([clip.anchors[tick].orientation for tick in ticks]).reshape(-1, 4)
    ours = ours[:, ["xyzw".index(axis) for axis in order]]
    cosines = np.abs(
        np.einsum("fbq,fq->fb", stored.quaternions[clip.numbers[ticks].round().astype(int)], ours)
    )
    return 2 * math.acos(min(cosines.min(axis=0, initial=1.0).max(), 1.0))


def _misfits(path: Path, stored: StoredClip, clip: Clip, body: Body, motion: Motion) -> list[str]:
    found, rate, order = [], motion.rate or 0.0, motion.quaternion_order or "wxyz"
    if stored.rate and not math.isclose(stored.rate, rate, rel_tol=0.01):
        both = f"{path.name} has {stored.rate:g} frames per second, but is played at {rate:g}"
        found.append(f"{both}. Trainers play one on each tick. Check `rate` and `motion.rate`.")
    outside = clip.outside({name: joint.position for name, joint in body.joints.items()})
    if len(joints := [name for name, by in outside.items() if by > 0.1]) > 1:
        found.append(f"{path.name} has {', '.join(joints)} outside their ranges. Check `motion.joints`.")
    if stored.quaternions.shape[1] > 1 and (error := _kinematic_error(stored, clip, order)) > 0.05:
        problem = f"By the model, the anchor is up to {error:.2f} rad from every body in {path.name}"
        found.append(f"{problem}. Check `motion.joints` and `motion.anchor`, and that this is the robot.")
    return found


def _motion_at(end: str, clip: Clip, rate: float) -> str | None:
    """None if the clip is calm at its `start` or `end`."""
    span = min(max(round(0.1 * rate), 1), len(clip) - 1)
    first = 0 if end == "start" else len(clip) - 1 - span
    speed = math.dist(clip.bases[first].position, clip.bases[first + span].position) * rate / span
    joints = math.sqrt((clip.speeds[first : first + span + 1] ** 2).mean())
    calm = speed <= _CALM_BASE and joints <= _CALM_JOINTS
    return None if calm else f"the base at {speed:.1f} m/s and the joints at {joints:.1f} rad/s RMS"


def _warnings(clip: Clip, rate: float, has_standing: bool) -> list[str]:
    found = []
    for key in ("start", "end"):
        if how := _motion_at(key, clip, rate):
            found.append(f"The clip {key}s in motion, with {how}. Set `motion.{key}` to a calm moment.")
    if _is_down(clip, 0):
        found.append("The clip starts with the robot down. Lay it so before arming, or set `motion.start`.")
    if not has_standing:
        found.append(
            "No standing policy was given, so the tracker holds the robot after the clip, which it was not "
            "trained for. `check` shows whether that works. For a robot, add --standing."
        )
    return found


def _is_down(clip: Clip, tick: int) -> bool:
    return bool(clip.tilts[tick] > 1.0 or 0 < clip.heights[tick] < 0.5 * np.percentile(clip.heights, 90))


def _fall_keys(clip: Clip, rate: float) -> Tree:
    tilt, lowest = float(clip.tilts.max()), float(clip.heights.min())
    fall = {"tilt": round(max(1.0, tilt + 0.6), 2)}
    if (height := min(0.45 * float(clip.heights.max()), 0.6 * lowest)) > 0.05:
        fall["height"] = round(height, 3)
    downs = np.array([rotations.gravity(base.orientation) for base in clip.bases])
    tilt_rate = float(np.linalg.norm(np.diff(downs, axis=0), axis=1).max()) * rate
    envelope = {"tilt": round(tilt + 0.4, 2), "tilt_rate": round(1.5 * tilt_rate + 3.0, 1)}
    why = f"the clip tilts the base by up to {tilt:.2f} rad, and lowers it to {lowest:.2f} m."
    return {
        "fall": assumed(fall, why),
        "envelope": assumed(envelope, "these leave room around the clip. Measure yours with `calibrate`."),
    }


def _run_keys(clip: Clip, motion: Motion) -> Tree:
    around = motion.lead_in + motion.lead_out + (motion.wait + motion.blend) * bool(motion.standing)
    seconds = math.ceil(clip.seconds + around + WATCHED + 0.1)
    canary = {"steps": [{"share": 1, "seconds": seconds}], "compare": []}
    return {
        "gate": None,
        "canary": Commented(canary, "One turn that is long enough for the whole clip."),
        "simulation": {
            "command": None,
            "duration": Commented(seconds, "The clip, and the standing after it."),
        },
    }


def _with_standing(draft: Draft, given: Path) -> Draft:
    """The robot starts in the pose of the policy that drives first."""
    path = locate(given / CONTRACT if given.is_dir() else given, "policies")
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        raise InputError(f"--standing is {given}. Import that policy first, and give its {CONTRACT}.")
    contract = schema.load(path, ContractFile)
    files = {f"standing/{name}": data for name, data in policy_files(contract, path).items()}
    pose = per_joint(contract.default_pose, contract.joints, f"{path}: `default_pose`").tolist()
    gains: dict[str, dict[str, float]] = {"kp": {}, "kd": {}}
    for group in contract.actions:
        for key, found in gains.items():
            joints = group.joints or contract.joints
            values = per_joint(getattr(group, key) or 0.0, joints, f"{path}: `{key}`").tolist()
            found.update(zip(joints, values, strict=True))
    return dataclasses.replace(
        draft,
        pose=draft.pose | dict(zip(contract.joints, pose, strict=True)),
        start_kp=(draft.start_kp or draft.kp) | gains["kp"],
        start_kd=(draft.start_kd or draft.kd) | gains["kd"],
        files=draft.files | files,
    )


def _observations(draft: Draft, sources: Sources) -> Any:
    given = draft.contract["observations"]
    if not (sources.network and FRAME_INPUT in sources.network.inputs):
        return given
    frames = 1 if "history" in draft.contract else None
    terms = [*value_of(given), term("motion_frame", input=FRAME_INPUT, history=frames)]
    return given._replace(value=terms) if isinstance(given, Commented) else terms


def _resolved(keys: Tree, stored: StoredClip, path: Path, rate: float) -> tuple[Motion, Clip]:
    try:
        motion = msgspec.convert({key: value_of(e) for key, e in keys.items()} | {"file": path.name}, Motion)
    except msgspec.ValidationError as error:
        raise InputError(f"The clip {path} cannot be used ({error}). Check --motion-rate.") from error
    return motion, Clip(stored, motion, rate, f"For the clip {path}")


def with_motion(draft: Draft, sources: Sources, request: ImportRequest) -> Draft:
    if not any(str(each["term"]).startswith("motion_") for each in _terms(draft)):
        for flag in ("motion", "motion_rate", "standing"):
            if getattr(request, flag):
                problem = f"{request.policy} is not known to read a reference clip"
                raise InputError(f"{problem}. Give its config, or leave --{flag.replace('_', '-')} out.")
        return draft
    source, ticks = clip_source(sources, draft), value_of(draft.contract["rate"])
    path, name, stored, data = _stored(sources, source, request.motion)
    keys: Tree = {"file": name} | _rate(path, name, source, ticks, request.motion_rate)
    keys |= _span(source, (len(stored.angles) - 1) / value_of(keys["rate"]))
    keys |= _layout(name, stored, source, sources, draft)
    keys |= {"standing": f"standing/{CONTRACT}"} if request.standing else {}
    motion, clip = _resolved(keys, stored, path, ticks)
    doubts = []
    if order := _other_order(stored, motion):
        keys["quaternion_order"] = assumed(order, "in the usual order the robot would lie or be upside down.")
        doubts = [f"{path.name} is read as {order}, which has it upright. Check `motion.quaternion_order`."]
        motion, clip = _resolved(keys, stored, path, ticks)
    if "end" in keys and not request.standing and _motion_at("end", clip, ticks):
        # Unitree cuts the clip where its walking policy takes over. With none, the clip's own end is safer.
        del keys["end"]
        motion, clip = _resolved(keys, stored, path, ticks)
    for tick, end in ((-1, "ends"), (0, "starts")):
        if request.standing and _is_down(clip, tick):
            problem = f"{path.name} {end} with the robot down, where a standing policy cannot have it"
            raise NoClipError(f"{problem}. Leave --standing out.")
    contract = draft.contract | {"observations": _observations(draft, sources), "motion": keys}
    falls = [] if base_of(sources.body, draft)[0] == "fixed" else [_fall_keys(clip, ticks)]
    found = dataclasses.replace(
        draft,
        contract=contract,
        files=draft.files | {name: data},
        robot=[*draft.robot, *falls, _run_keys(clip, motion)],
        warnings=draft.warnings
        + _misfits(path, stored, clip, sources.body, motion)
        + doubts
        + _warnings(clip, ticks, bool(request.standing)),
    )
    return _with_standing(found, request.standing) if request.standing else found
