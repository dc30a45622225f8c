"""The term `camera`: an image that is cropped, resized and normalized."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.policy.term_types import Memory, TermContext, TermReader, Unobservable
from sim2real_ros.robot.cameras import camera_sensor
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import Grey16Sample, ImageSample, PackedImage
from sim2real_ros.robot.state import RobotState

OPTIONS = (
    "size",
    "layout",
    "max_range",
    "no_return",
    "camera",
    "crop",
    "resize",
    "flip",
    "channel_order",
    "mean",
    "std",
)
_LUMA = np.array([0.299, 0.587, 0.114])
_MOST_PIXELS = 2048 * 2048


def _nearest(image: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    rows = ((np.arange(height) + 0.5) * image.shape[0] / height).astype(np.intp)
    columns = ((np.arange(width) + 0.5) * image.shape[1] / width).astype(np.intp)
    return image[np.ix_(rows, columns)]


def _filtered(image: NDArray[Any], height: int, width: int, how: str) -> NDArray[Any]:
    """By Pillow on bytes, as most trainings did."""
    from PIL import Image

    ratio = max(image.shape[0] / height, image.shape[1] / width)
    size = [max(int(each / ratio), 1) for each in image.shape[:2]] if how == "pad" else [height, width]
    values = np.rint(image * 255).astype(np.uint8)
    picture = Image.fromarray(values[:, :, 0] if values.shape[2] == 1 else values)
    picture = picture.resize((size[1], size[0]), Image.Resampling["BOX" if how == "area" else "BILINEAR"])
    whole, top, left = (
        np.zeros((height, width, image.shape[2])),
        (height - size[0]) // 2,
        (width - size[1]) // 2,
    )
    whole[top : top + size[0], left : left + size[1]] = np.atleast_3d(np.asarray(picture)) / 255
    return whole


class CameraReader:
    def __init__(self, context: TermContext) -> None:
        spec, where, cameras = context.spec, context.where, context.robot.settings.cameras
        self.spec, self.name = spec, spec.camera or "camera"
        height, width, channels = self._size = context.required("size")
        self._hole = spec.max_range if spec.no_return is None else spec.no_return
        if channels not in (1, 3):
            raise InputError(f"{where}: `size` has {channels} channels. Write [height, width, 1 or 3].")
        if height * width > _MOST_PIXELS:
            raise InputError(
                f"{where}: `size` has over {_MOST_PIXELS} pixels. Write the size of the training."
            )
        if (spec.camera or cameras) and spec.camera not in cameras:
            problem = f"is `{spec.camera}`, which" if spec.camera else "is missing, and"
            lacks = f"{context.robot.where('cameras')} {'lacks' if spec.camera else 'names several'}"
            raise InputError(f"{where}: `camera` {problem} {lacks}. {suggest(spec.camera or '', cameras)}")
        for key in (key for key in ("mean", "std") if len(getattr(spec, key) or [0] * channels) != channels):
            raise InputError(f"{where}: `{key}` does not fit {channels} channels. Give one value for each.")
        if self._hole is not None and spec.resize not in (None, "nearest"):
            raise InputError(
                f"{where}: `resize: {spec.resize}` would blur the edges of a depth image. Remove it."
            )
        self.shape = (height, width, channels) if spec.layout == "hwc" else (channels, height, width)
        # The last image, before `mean` and `std`: rows x columns x channels.
        self.pixels: Array = np.zeros(self._size)

    def packed(self, state: RobotState) -> PackedImage:
        if self.spec.camera is None:
            if (unnamed := state.camera) is None:
                raise Unobservable(state.unplaced.get("camera", "no image yet"))
            return PackedImage(unnamed.stamp, lambda: unnamed)
        if isinstance(image := state.cameras.get(self.name, f"no image of `{self.name}` yet"), str):
            raise Unobservable(image)
        return image

    def sample(self, state: RobotState) -> ImageSample:
        try:
            return self.packed(state).unpack()
        except struct.error as error:
            raise Unobservable(f"the image of `{self.name}` is unusable: {error}") from error

    def _resized(self, image: NDArray[Any]) -> Array:
        spec, (height, width, _) = self.spec, self._size
        if spec.crop:
            top, left, rows, columns = spec.crop
            if top + rows > image.shape[0] or left + columns > image.shape[1]:
                raise Unobservable(
                    f"`crop` is outside the image of `{self.name}`, {image.shape[0]} by {image.shape[1]}"
                )
            image = image[top : top + rows, left : left + columns]
        if spec.flip:
            image = image[:: 1 if spec.flip == "columns" else -1, :: 1 if spec.flip == "rows" else -1]
        if image.shape[:2] == (height, width):
            return image.astype(float)
        if spec.resize in (None, "nearest"):
            return _nearest(image, height, width).astype(float)
        if not image.max() <= 1:
            raise Unobservable(f"`{self.name}` gives depth; give the term `max_range`, and no `resize`")
        return _filtered(image, height, width, spec.resize)

    def __call__(self, state: RobotState, _: Memory) -> Array:
        spec, sample, channels, hole = self.spec, self.sample(state), self._size[2], self._hole
        image = (
            sample.as_depth() if isinstance(sample, Grey16Sample) and hole is not None else sample
        ).pixels
        pixels = self._resized(image)
        if pixels.shape[2] != channels:
            pixels = pixels @ _LUMA[:, None] if channels == 1 else pixels.repeat(3, axis=2)
        if (holes := np.isnan(pixels)).any():
            if hole is None:
                raise Unobservable("the depth image has holes; give the term `max_range` or `no_return`")
            # A covered or failed camera must not read as free space.
            if holes.all() and np.isnan(image).all():
                raise Unobservable("no pixel of the depth image has a return")
        if spec.max_range:
            pixels = pixels.clip(0.0, spec.max_range)
        pixels[holes] = hole or 0.0
        pixels = self.pixels = pixels[:, :, ::-1] if spec.channel_order == "bgr" else pixels
        if spec.mean or spec.std:
            pixels = (pixels - np.array(spec.mean or 0.0)) / np.array(spec.std or 1.0)
        return (pixels if spec.layout == "hwc" else pixels.transpose(2, 0, 1)).ravel()


def camera(context: TermContext) -> TermReader:
    """The image, resized: 0 to 1, or metres of depth."""
    reader, name = CameraReader(context), context.spec.camera
    return TermReader(reader.pixels.size, (camera_sensor(name) if name else "camera",), reader)
