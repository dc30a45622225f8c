"""The frames of a video that are worth reconstructing: sharp ones, each with a new view."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import reading
from sim2real_ros.twin.site.photos.pictures import FEWEST, LONG_SIDE, Picture

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".3gp", ".mts")
MAX_SECONDS = 1200
# No playlists, which would open other files or addresses.
_ONLY_VIDEO = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}
# A view is new when its thumbnail correlates less than this with the last new one.
_SAME_VIEW = 0.7


class _Frame(NamedTuple):
    seconds: float
    image: Image.Image
    shrink: float
    sharpness: float


def _frames(path: Path, notes: list[str]) -> Iterator[_Frame]:
    av, first, seconds = library("av", "photos"), None, 0.0
    too_long = InputError(f"{path} is over {MAX_SECONDS // 60} minutes long. Cut it into parts.")
    with reading(path), path.open("rb") as file:
        try:
            with av.open(file, container_options=_ONLY_VIDEO, metadata_errors="ignore") as video:
                if not video.streams.video:
                    raise InputError(f"{path} has no pictures. Give a video.")
                if (video.duration or 0) / av.time_base > MAX_SECONDS:
                    raise too_long
                stream = video.streams.video[0]
                stream.thread_type, stretch = "AUTO", float(stream.sample_aspect_ratio or 1)
                for index, frame in enumerate(video.decode(stream)):
                    time = index / float(stream.guessed_rate or 30) if frame.time is None else frame.time
                    first = time if first is None else first
                    if (seconds := time - first) > MAX_SECONDS:
                        raise too_long
                    shrink = min(1.0, LONG_SIDE / max(frame.width * stretch, frame.height))
                    size = round(frame.width * stretch * shrink), round(frame.height * shrink)
                    grey = frame.reformat(*size, "gray", interpolation="AREA").to_ndarray()
                    # A phone stores its frames as its sensor lies, and says how to turn them.
                    image = Image.fromarray(np.rot90(grey, round(frame.rotation / 90)).copy())
                    detail = ndimage.laplace(np.asarray(image.reduce(2), np.float32))
                    yield _Frame(seconds, image, shrink, float(detail.var()))
        except av.FFmpegError as error:
            if first is None:
                problem = f"is no video that can be read ({error.strerror})"
                raise InputError(f"{path} {problem}. Copy it from the phone again.") from error
            notes.append(f"{path.name} is damaged after {seconds:.1f} s. The rest was left out.")


def _thumbnail(image: Image.Image) -> np.ndarray:
    values = np.asarray(image.resize((32, 32), Image.Resampling.BOX), float).ravel()
    return (values - values.mean()) / (np.linalg.norm(values - values.mean()) + 1e-9)


def _sharpest(frames: list[_Frame], count: int) -> list[_Frame]:
    runs = np.array_split(np.arange(len(frames)), min(count, len(frames)))
    return [max((frames[i] for i in run), key=lambda each: each.sharpness) for run in runs]


def frames_of(
    path: Path, scratch: Path, most: int, needed: Mapping[str, float]
) -> tuple[list[Picture], list[str]]:
    """As `photos_in`. The frames at the `needed` times are always kept, with those labels."""
    notes: list[str] = []
    kept: list[_Frame] = []
    marked: dict[str, _Frame] = {}
    view, views, views_per_frame, end = None, 0, 1, 0.0
    for frame in _frames(path, notes):
        end, thumbnail = frame.seconds, _thumbnail(frame.image)
        marked |= {label: frame for label, time in needed.items() if end <= time + 1e-3}
        if view is None or view @ thumbnail < _SAME_VIEW:
            view, views = thumbnail, views + 1
            if (views - 1) % views_per_frame == 0:
                kept.append(frame)
        kept[-1] = max(kept[-1], frame, key=lambda each: each.sharpness)
        if len(kept) >= 4 * most:
            kept, views_per_frame = _sharpest(kept, 2 * most), 2 * views_per_frame
    if late := [label for label, time in needed.items() if end + 1 < time < np.inf]:
        raise InputError(f"--distance names {late[0]} s, and {path} ends at {end:.1f} s. Write `end`.")
    if len(kept) < FEWEST:
        raise InputError(f"{path} shows fewer than {FEWEST} different views. Walk through the site with it.")
    if views > 2 * most:
        notes.append(f"Only {most} of the video's {views} views were used. Raise --max-pictures to use more.")
    chosen = {each.seconds: (f"{each.seconds:.2f} s", each) for each in _sharpest(kept, most)}
    chosen |= {each.seconds: (label, each) for label, each in marked.items()}
    pictures = []
    for index, (label, frame) in enumerate(chosen[seconds] for seconds in sorted(chosen)):
        frame.image.save(file := scratch / f"{index:05}.png", compress_level=1)
        pictures.append(Picture(label, file, frame.image.size, frame.shrink))
    return pictures, notes
