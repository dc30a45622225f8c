"""Scores each inference for the signs of a failure, and says when one is over its calibrated limit."""

import itertools
import zlib
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.policy.observations import Observer
from sim2real_ros.policy.settings import Watch
from sim2real_ros.policy.vision.calibration import Calibration, Distance
from sim2real_ros.robot.commands import CAMERA_UNUSABLE, CHUNKS_DISAGREE, UNFAMILIAR, WARNING
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.time import SECOND

# An image is judged by the means of so many rows and columns of cells.
_CELLS = 8
# Disagreement is the mean over so long. An image may stay the same for so long while the robot moves.
_WINDOW, _STILL = SECOND, 0.2
# The state has moved if one of its values has changed by so many of its deviations.
_MOVED = 0.3
# An image at this share of its limit is miswired if undoing a mistake brings it so many times nearer.
_ODD, _NEARER = 0.6, 2.0
DISAGREEMENT = "disagreement"
# The scores of a black image.
HIGHEST = {"dark": 100.0, "covered": 500.0}
_SCORES = {
    DISAGREEMENT: (CHUNKS_DISAGREE, "its chunks disagree"),
    "state": (UNFAMILIAR, "the state is unlike the calibration's"),
    "view": (UNFAMILIAR, "the image of `{}` is unlike the calibration's"),
    "dark": (CAMERA_UNUSABLE, "`{}` is dark or covered"),
    "covered": (CAMERA_UNUSABLE, "`{}` is blank or covered"),
    "frozen": (CAMERA_UNUSABLE, "`{}` is frozen"),
}


class View(NamedTuple):
    cells: Array
    # The mean brightness of its darkest half, and the deviation of the whole.
    brightness: float
    contrast: float
    checksum: int


class Seen(NamedTuple):
    views: list[View]
    state: Array


class Inferred(NamedTuple):
    seen: Seen
    # When its first step is due.
    stamp: int
    rows: Array


class Tally(NamedTuple):
    scored: int = 0
    unusable: int = 0
    last_cause: str = ""


def _view(pixels: Array) -> View:
    cells, grey = pixels, pixels.mean(axis=2)
    for axis, size in enumerate(grey.shape):
        edges = np.unique(np.linspace(0, size, _CELLS + 1).astype(int))
        cells = np.add.reduceat(cells, edges[:-1], axis) / np.expand_dims(np.diff(edges), (1 - axis, 2))
    halves = [half for axis in (0, 1) for half in np.array_split(grey, 2, axis) if half.size]
    return View(
        cells, float(min(each.mean() for each in halves)), float(grey.std()), zlib.crc32(pixels.tobytes())
    )


class Scorer:
    """Each score is 0 or more, and is named by its kind and the number of its camera."""

    def __init__(self, calibration: Calibration, period: int) -> None:
        *self.of_views, self._of_state = map(Distance, calibration.normals)
        self._action_scale, self._period = np.array(calibration.action_scale), period
        self._state_scale = np.array(calibration.normals[-1].scale)
        self.reset()

    def reset(self) -> None:
        self._last: Inferred | None = None
        self._differences = deque[tuple[int, float]]()
        self._frozen_for = [0.0] * len(self.of_views)
        # By camera, the state at which its image last changed.
        self._changed_at: dict[int, Array] = {}

    def _disagreement(self, last: Inferred, new: Inferred) -> float:
        earlier = last.rows[max(round((new.stamp - last.stamp) / self._period), 0) :]
        if count := min(len(earlier), len(new.rows)):
            apart = (earlier[:count] - new.rows[:count]) / self._action_scale
            self._differences.append((new.stamp, float(np.sqrt(np.mean(np.square(apart))))))
        while self._differences and abs(new.stamp - self._differences[0][0]) > _WINDOW:
            self._differences.popleft()
        return float(np.mean([each for _, each in self._differences] or 0.0))

    def scores(self, new: Inferred) -> dict[str, float]:
        last, self._last = self._last, new
        scores = {DISAGREEMENT: self._disagreement(last, new) if last else 0.0}
        scores["state"] = self._of_state(new.seen.state)
        state = new.seen.state
        for index, view in enumerate(new.seen.views):
            if not last or view.checksum != last.seen.views[index].checksum:
                self._frozen_for[index], self._changed_at[index] = 0.0, state
            elif (
                not len(state) or (np.abs(state - self._changed_at[index]) > _MOVED * self._state_scale).any()
            ):
                self._frozen_for[index] += abs(new.stamp - last.stamp) / SECOND
            scores[f"view {index}"] = self.of_views[index](view.cells.ravel())
            scores[f"dark {index}"] = 1 / (abs(view.brightness) + 1 / HIGHEST["dark"])
            scores[f"covered {index}"] = 1 / (view.contrast + 1 / HIGHEST["covered"])
            scores[f"frozen {index}"] = _STILL + self._frozen_for[index]
        return scores


def read_calibration(keys: Watch, path: Path, files: Mapping[str, bytes] | None) -> Calibration:
    place = path / keys.calibration if files else beside(path, "watch.calibration", keys.calibration)
    try:
        data = files.get(keys.calibration, b"") if files else read_bytes(place, 2**26)
        return msgspec.json.decode(data.decode("utf-8-sig"), type=Calibration)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{place} is no calibration ({error}). Run `sim2real warnings` again.") from error


class Watcher:
    """With no calibration it only keeps what it sees, for making one."""

    def __init__(self, observer: Observer) -> None:
        self._observer, self.kept, self.note = observer, list[Inferred](), ""
        self._scorer: Scorer | None = None
        self.start_over()

    def start_over(self) -> None:
        # For shadow, in which nothing else shows a camera that is out of order.
        self.tally, self.tallies = Tally(), True

    def judge_by(
        self, calibration: Calibration, act_above: float, period: int, width: int, where: Path
    ) -> None:
        seen, self._limits, self._act_above = self.look(), calibration.limits, act_above
        try:
            self._scorer = scorer = Scorer(calibration, period)
            fits = [each.width for each in scorer.of_views] == [each.cells.size for each in seen.views]
            fits = fits and len(calibration.action_scale) == width and min(self._limits.values()) > 0
            names = scorer.scores(Inferred(seen, 0, np.zeros((1, width)))).keys()
            fits = fits and names == self._limits.keys() | {DISAGREEMENT}
        except (ValueError, IndexError):
            fits = False
        if not fits:
            raise InputError(
                f"{where}: `watch.calibration` is for other terms. Run `sim2real warnings` again."
            )
        self.reset()

    def reset(self) -> None:
        self.kept.clear()
        if self._scorer:
            self._scorer.reset()

    def look(self) -> Seen:
        return Seen([_view(each.pixels) for each in self._observer.cameras], self._observer.state)

    def _miswiring(self, scorer: Scorer, views: list[View], ratios: dict[str, float]) -> str:
        """A mistake that would make the images far more familiar."""
        names = [each.name for each in self._observer.cameras]
        odd = [index for index in range(len(views)) if ratios[f"view {index}"] > _ODD]

        def explains(index: int, cells: Array) -> bool:
            distance, name = scorer.of_views[index], f"view {index}"
            nearer = self._limits[name] * min(1.0, ratios[name] / _NEARER)
            return distance.width == cells.size and distance(cells.ravel()) < nearer

        for first, second in itertools.combinations(odd, 2):
            if explains(first, views[second].cells) and explains(second, views[first].cells):
                return f"the cameras `{names[first]}` and `{names[second]}` are swapped"
        flipped = [f"`{names[index]}`" for index in odd if explains(index, views[index].cells[:, :, ::-1])]
        return f"red and blue are exchanged in {' and '.join(flipped)}" if flipped else ""

    def add(self, seen: Seen, stamp: int, rows: Array) -> None:
        if (scorer := self._scorer) is None:
            self.kept.append(Inferred(seen, stamp, rows))
            return
        scores = scorer.scores(Inferred(seen, stamp, rows))
        ratios = {name: scores[name] / limit for name, limit in self._limits.items()}
        mistake = self._miswiring(scorer, seen.views, ratios)
        mistake = mistake and f"{UNFAMILIAR}: {mistake}"
        self.note = mistake or self._verdict(ratios) or self.note
        if self.tallies:
            cause, (scored, unusable, last) = (
                mistake or self._verdict(ratios | {DISAGREEMENT: 0.0}),
                self.tally,
            )
            acts = bool(cause) and not cause.startswith(WARNING)
            self.tally = Tally(scored + 1, unusable + acts, cause if acts else last)

    def _verdict(self, ratios: dict[str, float]) -> str:
        if not (over := {name: ratio for name, ratio in ratios.items() if ratio > 1}):
            return ""
        # A camera that is out of order also looks unfamiliar, and is the more telling cause.
        worst = max(
            over,
            key=lambda e: (
                _SCORES[e.split()[0]][0] == CAMERA_UNUSABLE and over[e] >= self._act_above,
                over[e],
            ),
        )
        kind, _, index = worst.partition(" ")
        trigger, text = _SCORES[kind]
        text = text.format(index and self._observer.cameras[int(index)].name)
        text += f", at {over[worst]:.1f} times the limit"
        return WARNING * (over[worst] < self._act_above) + f"{trigger}: {text}"
