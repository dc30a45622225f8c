"""The keys under `motion` in a contract."""

from typing import Annotated, Literal

import msgspec

from sim2real_ros.files.schema import NonNegative, Positive, Section, Vector, doc

Seconds = Annotated[float, msgspec.Meta(ge=0, le=60)]


class AnchorLink(Section, frozen=True, kw_only=True):
    joint: Annotated[str | None, doc("The revolute joint that turns it. None if it is fixed.")] = None
    xyz: Annotated[Vector, doc("Its origin in the link before, as in a URDF.")] = (0.0, 0.0, 0.0)
    rpy: Annotated[Vector, doc("Its rotation there, with the joint at 0.")] = (0.0, 0.0, 0.0)
    axis: Annotated[Vector | None, doc("The joint's axis in this link. Required with `joint`.")] = None


class Motion(Section, frozen=True, kw_only=True):
    file: Annotated[str, doc("The clip: CSV, NPZ, or an ONNX model with the input `time_step`.")]
    rate: Annotated[
        Annotated[float, msgspec.Meta(ge=1, le=2000)] | None,
        doc("Frames that are played per second. Default: an NPZ file's `fps`."),
    ] = None
    joints: Annotated[
        list[str] | None, doc("The clip's joints in its order. Required unless the file names them.")
    ] = None
    quaternion_order: Annotated[
        Literal["xyzw", "wxyz"] | None, doc("Required for CSV with no header. NPZ and ONNX default to wxyz.")
    ] = None
    body: Annotated[int, msgspec.Meta(ge=0, le=1000), doc("NPZ, ONNX: the index of the body to read.")] = 0
    body_is: Annotated[Literal["base", "anchor"], doc("Whose pose that is.")] = "base"
    anchor: Annotated[
        list[AnchorLink], doc("The links from the base to the anchor. Empty if the base is the anchor.")
    ] = []
    start: Annotated[NonNegative, doc("Where in the clip to begin, s.")] = 0.0
    end: Annotated[Positive | None, doc("Where to end, s. Default: at its last frame.")] = None
    lead_in: Annotated[Seconds, doc("Seconds from the robot's pose to the first frame.")] = 0.5
    lead_out: Annotated[Seconds, doc("Seconds from the last frame to the pose of `rest`.")] = 0.5
    rest: Annotated[
        Literal["default_pose", "last_frame"] | None,
        doc("Where the lead-out goes. Default: default_pose with `standing`, and last_frame without."),
    ] = None
    standing: Annotated[
        str | None, doc("The contract of a policy that stands before and after the clip, at zero command.")
    ] = None
    wait: Annotated[Seconds, doc("Seconds that `standing` drives before the lead-in.")] = 1.0
    blend: Annotated[Seconds, doc("Seconds that a handover to or from `standing` fades.")] = 0.2

    @property
    def holds_last_frame(self) -> bool:
        """A standing policy catches an upright robot best, but a tracker holds a pose of its clip best."""
        return self.rest == "last_frame" if self.rest else self.standing is None
