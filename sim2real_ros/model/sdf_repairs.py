"""Writes out what an SDF model says by its version, its defaults or its frames, for every engine to read."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sim2real_ros.files.xml_tree import Element, child, remove_all
from sim2real_ros.model import frames
from sim2real_ros.model.frames import is_true

# Until then, an axis was always in the model's frame.
_OLD_VERSIONS = ("1.0", "1.2", "1.3", "1.4")
_ONE_BY_DEFAULT = ("mass", "inertia/ixx", "inertia/iyy", "inertia/izz")


def _upgrade(model: Element, version: str) -> None:
    """The model goes into a world's file, so Gazebo never sees its version."""
    for pose in model.findall(".//pose[@frame]"):
        pose.set("relative_to", pose.attrib.pop("frame"))
    for axis in [*model.findall(".//joint/axis"), *model.findall(".//joint/axis2")]:
        if version in _OLD_VERSIONS or is_true(axis.findtext("use_parent_model_frame")):
            child(axis, "xyz").set("expressed_in", "__model__")
    remove_all(model, "use_parent_model_frame")


def _resolve_frames(model: Element, path: Path) -> None:
    pose_of, named = frames.poses_in(model, path), frames.by_name(model, "frame", "joint", "link")
    for link in model.findall("link"):
        for collision in link.findall("collision"):
            if frames.frame_of(collision) in (*named, "__model__"):
                frames.set_pose(collision, np.linalg.inv(pose_of(link)) @ pose_of(collision))
    for xyz in model.findall("joint/axis/xyz[@expressed_in]"):
        if (frame := named.get(xyz.get("expressed_in"))) is not None:
            xyz.text = frames.written(pose_of(frame)[:3, :3] @ np.array((xyz.text or "").split(), float))
            xyz.set("expressed_in", "__model__")


def repair_sdf(root: Element, path: Path) -> Iterator[str]:
    """Yields the links that get SDF's default mass or inertia."""
    _upgrade(model := root.findall("model")[0], root.get("version", ""))
    # The spawn places the model's own frame.
    model.attrib.pop("placement_frame", None)
    # A bad number is left for the reader of the model, which names it.
    with contextlib.suppress(ValueError, TypeError):
        _resolve_frames(model, path)
    for link in model.findall("link"):
        inertial = child(link, "inertial")
        absent = [each for each in _ONE_BY_DEFAULT if inertial.find(each) is None]
        if absent and not is_true(inertial.get("auto")):
            for each in absent:
                child(inertial, each).text = "1"
            yield link.get("name", "")
