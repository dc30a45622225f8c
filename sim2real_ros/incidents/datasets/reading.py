"""Reads a LeRobot dataset of version 2 or 3, one episode at a time."""

import contextlib
import io
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import read_text

INFO, STATE, ACTION, IMAGES = "meta/info.json", "observation.state", "action", "observation.images."
# Columns of our own. With no `observation.` before them, no training takes them for inputs.
JOINTS, INTERVENTION, BY_CANDIDATE, SUCCESS = "joint_position", "intervention", "by_candidate", "next.success"
_TEMPLATE = re.compile(r"(?:[\w./-]|\{\w+(?::0\dd)?\})+")
_MOST_FRAMES = 1_000_000


class Feature(msgspec.Struct):
    dtype: str
    shape: list[int]


class Info(msgspec.Struct):
    codebase_version: str
    fps: Annotated[float, msgspec.Meta(gt=0)]
    features: dict[str, Feature]
    data_path: str
    video_path: str | None = None
    chunks_size: Annotated[int, msgspec.Meta(ge=1)] = 1000


class Episode(NamedTuple):
    number: int
    # A row for each frame.
    columns: dict[str, NDArray[Any]]
    images: dict[str, Iterator[NDArray[np.uint8]]]
    task: str


def is_dataset(path: Path) -> bool:
    return (path / INFO).is_file()


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.folder, self._parquet = folder, library("pyarrow.parquet", "datasets")
        self._errors = (
            OSError,
            KeyError,
            ValueError,
            TypeError,
            library("pyarrow", "datasets").ArrowException,
        )
        with self._reading(INFO):
            self.info = msgspec.json.decode(read_text(folder / INFO, 2**24), type=Info)
        if not (version := self.info.codebase_version).startswith(("v2.", "v3.")):
            raise InputError(
                f"{folder / INFO}: `codebase_version` is {version}. Convert the dataset to v3.0."
            )
        self._is_old = version.startswith("v2.")

    @contextlib.contextmanager
    def _reading(self, what: object) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (*self._errors, msgspec.DecodeError, RecursionError) as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            raise InputError(
                f"{self.folder}: {what} cannot be read ({cause}). Is the dataset whole?"
            ) from error

    def require(self, name: str) -> Feature:
        if name not in self.info.features:
            raise InputError(
                f"{self.folder / INFO} has no feature `{name}`. {suggest(name, self.info.features)}"
            )
        return self.info.features[name]

    def _file(self, template: str | None, entry: dict[str, Any], kind: str, key: str = "") -> Path:
        number = entry["episode_index"]
        values = {"episode_index": number, "episode_chunk": number // self.info.chunks_size, "video_key": key}
        values |= {each: entry.get(f"{kind}/{each}") for each in ("chunk_index", "file_index")}
        name = template.format(**values) if template and _TEMPLATE.fullmatch(template) else "/"
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(
                f"{self.folder / INFO}: the path of `{key or kind}` leads out of the dataset. Correct it."
            )
        return self.folder / name

    def _entries(self) -> list[dict[str, Any]]:
        with self._reading("the list of episodes"):
            if self._is_old:
                lines = read_text(self.folder / "meta/episodes.jsonl", 2**28).splitlines()
                return [msgspec.json.decode(each, type=dict) for each in lines if each.strip()]
            files = sorted(self.folder.glob("meta/episodes/*/*.parquet"))
            return [entry for each in files for entry in self._parquet.read_table(each).to_pylist()]

    def _video(self, entry: dict[str, Any], key: str, count: int) -> Iterator[NDArray[np.uint8]]:
        av = library("av", "datasets")
        with self._reading(f"`{key}` of episode {entry['episode_index']}"):
            path, start = self._file(self.info.video_path, entry, f"videos/{key}", key), 0.0
            start = entry.get(f"videos/{key}/from_timestamp", start)
            try:
                # From an open file, as a name could be that of a playlist with addresses in it.
                with path.open("rb") as file, av.open(file, format="mp4") as video:
                    video.seek(round(start * av.time_base))
                    frames = (
                        each for each in video.decode(video=0) if each.time > start - 0.5 / self.info.fps
                    )
                    for _ in range(count):
                        yield next(frames).to_ndarray(format="rgb24")
            except (av.FFmpegError, StopIteration, IndexError) as error:
                raise ValueError(str(error) or "its video ends too early") from error

    def _pictures(self, key: str, cells: list[Any]) -> Iterator[NDArray[np.uint8]]:
        from PIL import Image

        with self._reading(f"an image of `{key}`"):
            for cell in cells:
                yield np.asarray(
                    Image.open(io.BytesIO(cell["bytes"]), formats=("PNG", "JPEG")).convert("RGB")
                )

    def episodes(self, columns: Collection[str], cameras: Collection[str]) -> Iterator[Episode]:
        """With those of these columns that it has."""
        features, entries = self.info.features, self._entries()
        numbers = [each for each in columns if each in features]
        pictured = [each for each in cameras if features[each].dtype != "video"]
        if not entries:
            raise InputError(f"{self.folder} lists no episode. Was its recording ended with `finalize`?")
        for position, entry in zip(itertools.count(), entries):
            with self._reading(f"episode {position}"):
                number, path = entry["episode_index"], self._file(self.info.data_path, entry, "data")
                wanted = [*numbers, *pictured, "frame_index"]
                table = self._parquet.read_table(
                    path, columns=wanted, filters=[("episode_index", "==", number)]
                )
                if not 0 < len(table) <= _MOST_FRAMES:
                    raise ValueError(f"it has {len(table)} frames")
                table = table.sort_by("frame_index")
                values = {
                    e: np.array(table[e].to_pylist(), float).reshape(len(table), *features[e].shape[:1])
                    for e in numbers
                }
                images = {each: self._pictures(each, table[each].to_pylist()) for each in pictured}
                task = str(next(iter(entry.get("tasks") or [""])))
            images |= {each: self._video(entry, each, len(table)) for each in cameras if each not in pictured}
            yield Episode(number, values, images, task)
