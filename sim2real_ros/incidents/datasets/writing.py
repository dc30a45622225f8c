"""Writes a LeRobot dataset of version 3.0, one frame at a time."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.files.extras import library
from sim2real_ros.files.storage import write_json
from sim2real_ros.incidents.datasets.reading import INFO, SUCCESS

_FILE, _IN_A_CHUNK = "chunk-{chunk_index:03d}/file-{file_index:03d}", 1000
_DATA, _VIDEO = f"data/{_FILE}.parquet", f"videos/{{video_key}}/{_FILE}.mp4"
# Colours at full resolution, and many key frames, as a training reads frames in any order.
_CODEC, _PIXELS, _OPTIONS = "h264", "yuv444p", {"g": "2", "preset": "veryfast"}
# In an image of so few pixels each one counts, so it is not compressed with loss.
_SMALL = 128 * 128
_QUANTILES = (1, 10, 50, 90, 99)


def _statistics(rows: NDArray[Any], count: int) -> dict[str, Any]:
    values = {"min": rows.min(0), "max": rows.max(0), "mean": rows.mean(0), "std": rows.std(0)}
    values |= {f"q{each:02d}": np.percentile(rows, each, axis=0) for each in _QUANTILES}
    return {name: each.tolist() for name, each in values.items()} | {"count": [count]}


class DatasetWriter:
    def __init__(self, folder: Path, fps: int, robot: str, names: Mapping[str, Sequence[str]]) -> None:
        """`names` are those of the values of each vector."""
        self._folder, self._fps, self._robot, self._names = folder, fps, robot, names
        self._arrow, self._parquet = (library(each, "datasets") for each in ("pyarrow", "pyarrow.parquet"))
        self._columns: dict[str, list[Any]] = defaultdict(list)
        self._videos: dict[str, tuple[Any, Any]] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._pixels: dict[str, list[Any]] = defaultdict(list)
        self._tasks: dict[str, int] = {}
        self.episodes: list[dict[str, Any]] = []
        self.frames = self.length = 0

    def _place(self) -> dict[str, int]:
        return dict(zip(("chunk_index", "file_index"), divmod(len(self.episodes), _IN_A_CHUNK), strict=True))

    def _encode(self, key: str, image: NDArray[np.uint8]) -> None:
        av = library("av", "datasets")
        if key not in self._videos:
            (path := self._folder / _VIDEO.format(video_key=key, **self._place())).parent.mkdir(
                parents=True, exist_ok=True
            )
            options = _OPTIONS | {"crf": "0" if image.size <= 3 * _SMALL else "15"}
            stream = (file := av.open(str(path), "w")).add_stream("libx264", self._fps, options)
            stream.height, stream.width, stream.pix_fmt = *image.shape[:2], _PIXELS
            self._videos[key], self.shapes[key] = (file, stream), image.shape
        (file, stream), frame = self._videos[key], av.VideoFrame.from_ndarray(image, "rgb24")
        frame.pts, frame.time_base = self.length, Fraction(1, self._fps)
        file.mux(stream.encode(frame))
        self._pixels[key].append(image.reshape(-1, 3)[self.frames % 61 :: max(image.size // 200, 1)].copy())

    def add(self, values: Mapping[str, Any], images: Mapping[str, NDArray[np.uint8]], task: str) -> None:
        for key, image in images.items():
            self._encode(key, image)
        places = {"frame_index": self.length, "episode_index": len(self.episodes), "index": self.frames}
        places["task_index"] = self._tasks.setdefault(task, len(self._tasks))
        for name, value in {**values, SUCCESS: False, "timestamp": self.length / self._fps, **places}.items():
            self._columns[name].append(value)
        self.frames, self.length = self.frames + 1, self.length + 1

    def end_episode(self, succeeded: bool) -> None:
        if not self.length:
            return
        self._columns[SUCCESS][-1], tasks = succeeded, list(self._tasks)
        entry: dict[str, Any] = {"episode_index": len(self.episodes), "length": self.length}
        entry["tasks"] = [tasks[each] for each in dict.fromkeys(self._columns["task_index"][-self.length :])]
        entry |= {"dataset_from_index": self.frames - self.length, "dataset_to_index": self.frames}
        entry |= {f"{kind}/{each}": 0 for kind in ("data", "meta/episodes") for each in self._place()}
        for key, (file, stream) in self._videos.items():
            file.mux(stream.encode())
            file.close()
            times = {"from_timestamp": 0.0, "to_timestamp": self.length / self._fps}
            entry |= {f"videos/{key}/{name}": each for name, each in (self._place() | times).items()}
        self._videos, self.length = {}, 0
        self.episodes.append(entry)

    def _table(self, name: str, table: Any) -> None:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        self._parquet.write_table(table, self._folder / name)

    def _write_tasks(self) -> None:
        """LeRobot reads these with pandas, and takes the index for the sentence."""
        kinds = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}
        columns = [
            {"name": e, "field_name": e, "pandas_type": a, "numpy_type": b, "metadata": None}
            for e, (a, b) in kinds.items()
        ]
        pandas = json.dumps({"index_columns": ["task"], "column_indexes": [], "columns": columns})
        table = self._arrow.table({"task_index": list(self._tasks.values()), "task": list(self._tasks)})
        self._table("meta/tasks.parquet", table.replace_schema_metadata({"pandas": pandas}))

    def finish(self) -> None:
        arrays = {name: np.array(each) for name, each in self._columns.items()}
        arrays = {
            name: each.astype(np.float32) if each.dtype.kind == "f" else each for name, each in arrays.items()
        }
        features: dict[str, Any] = {}
        columns, statistics, first = {}, {}, {"chunk_index": 0, "file_index": 0}
        for name, each in arrays.items():
            rows = each.reshape(len(each), -1)
            width, flat = rows.shape[1], self._arrow.array(rows.ravel())
            columns[name] = flat if width == 1 else self._arrow.FixedSizeListArray.from_arrays(flat, width)
            features[name] = {"dtype": each.dtype.name, "shape": [width], "names": self._names.get(name)}
            statistics[name] = _statistics(rows.astype(float), self.frames)
        for key, (height, width, _) in self.shapes.items():
            video = {
                "height": height,
                "width": width,
                "codec": _CODEC,
                "pix_fmt": _PIXELS,
                "fps": self._fps,
                "channels": 3,
            }
            about = {f"video.{name}": each for name, each in video.items()} | {
                "has_audio": False,
                "is_depth_map": False,
            }
            features[key] = {
                "dtype": "video",
                "shape": [height, width, 3],
                "names": ["height", "width", "channels"],
                "info": about,
            }
            statistics[key] = _statistics(
                np.concatenate(self._pixels[key])[:, :, None, None] / 255, self.frames
            )
        self._table(_DATA.format(**first), self._arrow.table(columns))
        self._table(
            f"meta/episodes/{_FILE}.parquet".format(**first), self._arrow.Table.from_pylist(self.episodes)
        )
        self._write_tasks()
        write_json(self._folder / "meta/stats.json", statistics)
        info = {"codebase_version": "v3.0", "robot_type": self._robot, "fps": self._fps, "features": features}
        info |= {
            "total_episodes": len(self.episodes),
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
        }
        info |= {
            "chunks_size": _IN_A_CHUNK,
            "data_path": _DATA,
            "video_path": _VIDEO if self.shapes else None,
        }
        write_json(self._folder / INFO, info | {"splits": {"train": f"0:{len(self.episodes)}"}}, indent=1)
