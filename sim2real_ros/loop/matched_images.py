"""Of each named camera, the image that is nearest in time to the other cameras'."""

from collections import deque
from collections.abc import Collection
from functools import cache

from sim2real_ros.robot.cameras import camera_of
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import PackedImage
from sim2real_ros.robot.state import RobotState
from sim2real_ros.robot.time import SECOND, nanoseconds

_KEPT = 12


class MatchedImages:
    def __init__(self, robot: Robot, sensors: Collection[str]) -> None:
        self._skew = nanoseconds(robot.settings.timing.camera_skew)
        self._oldest = nanoseconds(robot.settings.timing.slow_sensor_timeout)
        self._images = {
            name: deque[PackedImage](maxlen=_KEPT) for name in filter(None, map(camera_of, sensors))
        }

    def hear(self, name: str, image: PackedImage, stamp: int) -> None:
        if (images := self._images.get(name)) is not None:
            if images and stamp < images[-1].stamp:
                images.clear()
            images.append(PackedImage(stamp, cache(image.unpack)))

    def place(self, state: RobotState, stamp: int) -> None:
        """At the latest moment that every camera has reached. `stamp` is the tick's."""
        if silent := [name for name, images in self._images.items() if not images]:
            state.cameras = dict.fromkeys(self._images, f"no image of `{silent[0]}` yet")
            return
        moment = min(images[-1].stamp for images in self._images.values())
        chosen = {name: min(each, key=lambda e: abs(e.stamp - moment)) for name, each in self._images.items()}
        first, *_, last = 2 * sorted(chosen, key=lambda name: chosen[name].stamp)
        state.cameras = dict(chosen)
        if (age := stamp - moment) > self._oldest:
            problem = f"the image of `{first}` is stamped {age / SECOND:.2f} s before the other sensors"
            state.cameras = dict.fromkeys(chosen, f"{problem}, over `timing.slow_sensor_timeout`")
        if (skew := chosen[last].stamp - chosen[first].stamp) > self._skew:
            problem = f"`{first}` and `{last}` have no images within `timing.camera_skew` of each other"
            state.cameras = dict.fromkeys(
                chosen, f"{problem}, but {skew / SECOND:.3f} s; their clocks may differ"
            )
