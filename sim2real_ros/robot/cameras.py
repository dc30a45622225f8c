"""Cameras that have a name. Each is the sensor `camera/NAME`."""

from typing import Annotated

import msgspec

from sim2real_ros.files.schema import Section, Vector, doc

MOST_CAMERAS = 8
_CAMERA = "camera/"
Pixels = Annotated[int, msgspec.Meta(ge=2, le=1024)]


class Camera(Section, frozen=True, kw_only=True):
    topic: Annotated[str | None, doc("Image or CompressedImage. Default: cameras/NAME/image_raw.")] = None


class MountedCamera(Section, frozen=True, kw_only=True):
    link: Annotated[str | None, doc("The link that carries it. Default: the base.")] = None
    xyz: Annotated[Vector, doc("Its place in that link's frame, m.")] = (0.0, 0.0, 0.0)
    rpy: Annotated[Vector, doc("Its axes there. It looks along x, and z is up in the image.")] = (
        0.0,
        0.0,
        0.0,
    )
    width: Annotated[Pixels, doc("Pixels.")] = 64
    height: Annotated[Pixels, doc("Pixels.")] = 48
    field_of_view: Annotated[float, msgspec.Meta(gt=0, lt=3.1), doc("Horizontal, rad.")] = 1.0


def camera_sensor(name: str) -> str:
    return _CAMERA + name


def camera_of(sensor: str) -> str | None:
    return sensor.removeprefix(_CAMERA) if sensor.startswith(_CAMERA) else None


def is_camera(sensor: str) -> bool:
    """With a name or without."""
    return sensor == "camera" or sensor.startswith(_CAMERA)
