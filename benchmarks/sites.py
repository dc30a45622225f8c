"""Worlds from rendered pictures of rooms of known size, and from real scans, which need SIM2REAL_DATA.

./run exec python benchmarks/sites.py [CASE ...] [--seed N] [--threads N] [--work DIR]

The method was developed on seeds below 100. Each seed gives other patterns, walks and sizes.
"""

import os
import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rounds import kept, parser_for

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.recordings import stage_result
from support.rendered_sites import Room, pixel_of, save_photos, save_video, size_of

SIZE, FOCAL = (480, 360), 370


class Case(NamedTuple):
    length: float
    width: float
    scale: str
    walk: str = "round"
    video: bool = False
    exif: bool = True
    upright: bool = False
    plain: tuple[str, ...] = ()


RENDERED = {
    "room": Case(5, 4, "height"),
    "hall": Case(10, 7, "places", exif=False),
    "small": Case(3.5, 3, "pixels", upright=True),
    "corridor": Case(10, 2.2, "height", walk="corridor"),
    "outward": Case(7, 6, "pixels", walk="outward", exif=False),
    "bare_floor": Case(6, 4, "height", plain=("floor",)),
    "bare_wall": Case(6, 5, "places", plain=("north", "crates")),
    "video": Case(6, 4, "height", video=True, upright=True),
    "video_distance": Case(7, 5, "places", video=True),
}
REAL = {"pcl_room": "scans/room/room_scan1.pcd", "lund": "scans/lund"}


def built(source: Path, world: Path, *flags: object) -> dict[str, Any]:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    words = [sys.executable, "-m", "sim2real_ros.cli.main", "world", source, "--out", world, *flags]
    start, used = time.perf_counter(), cpu()
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    timing = {"seconds": time.perf_counter() - start, "cpu_seconds": cpu() - used}
    return timing | {"status": done.returncode, "said": done.stdout + done.stderr}


def rendered(folder: Path, case: Case, seed: int, flags: list[object]) -> dict[str, Any]:
    random = np.random.default_rng([seed, list(RENDERED.values()).index(case)])
    length, width = np.array([case.length, case.width]) * random.uniform(0.9, 1.1, 2)
    height, size, count = (
        round(random.uniform(1.2, 1.6), 2),
        SIZE[:: -1 if case.upright else 1],
        90 if case.video else 28,
    )
    crate = (length / 2 - 0.4, width / 2 - 0.3, length / 2 + 0.4, width / 2 + 0.3, 0.6)
    room = Room(length, width, seed, [crate] * (case.walk == "round" and case.width > 3), case.plain)
    shots = room.walk(count, height, seed, shake=0.3 if case.video else 1.0)
    if case.walk == "corridor":
        shots = room.there_and_back(0.6, height, seed)
    elif case.walk == "outward":
        middle = np.array([length / 2, width / 2, height])
        shots = [
            e._replace(place=middle + (e.place - middle) * [0.4, 0.4, 1], yaw=e.yaw + np.pi) for e in shots
        ]
    source, far = folder / ("walk.mp4" if case.video else "photos"), len(shots) // 2
    folder.mkdir(parents=True, exist_ok=True)
    if case.video:
        images = (room.picture(shot, size, FOCAL) for shot in shots)
        save_video(source, images, sideways=case.upright, blurred=range(2, count, 5))
    else:
        save_photos(source, room, shots, size, FOCAL, case.exif, case.upright)
    if case.scale == "height":
        flags = [*flags, "--camera-height", height]
    elif case.scale == "places":
        ends = ("start", far / 10) if case.video else ("IMG_0.jpg", f"IMG_{far}.jpg")
        flags = [*flags, "--distance", *ends, round(np.hypot(*(shots[0].place - shots[far].place)[:2]), 2)]
    else:
        # Two marks on the floor, each 2 m ahead of a camera.
        spots = {
            n: shots[n].place * [1, 1, 0] + [2 * np.cos(shots[n].yaw), 2 * np.sin(shots[n].yaw), 0]
            for n in (0, far)
        }
        ends = ["IMG_{}.jpg:{},{}".format(n, *pixel_of(shots[n], spots[n], size, FOCAL)) for n in spots]
        flags = [*flags, "--distance", *ends, round(np.linalg.norm(spots[0] - spots[far]), 2)]
    result = built(source, folder / "site.sdf", *flags) | {"true": [length, width]}
    return result if result["status"] else result | {"found": size_of(folder / "site.sdf")}


def real(folder: Path, source: str, flags: list[object]) -> dict[str, Any]:
    path = Path(os.environ["SIM2REAL_DATA"], source)
    result = built(path, folder / "site.sdf", *(flags if path.is_dir() else ()))
    for engine in ("mujoco", "gazebo"):
        run = stage_result(
            folder / engine, "sim", "amr", "amr/v1", plant=engine, world=str(folder / "site.sdf")
        )
        result[engine] = (
            f"{run['verdict']}, {run['metrics']['collisions']} collisions. {' '.join(run['reasons'])}"
        )
    return result


def main() -> None:
    parser = parser_for(__doc__, "sites")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join([*RENDERED, *REAL]))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    flags: list[object] = ["--threads", given.threads] if given.threads else []
    for name in given.cases or [*RENDERED, *REAL]:
        folder = given.work / f"{name}-{given.seed}"
        if name in REAL:
            result = kept(folder / "result.json", partial(real, folder, REAL[name], flags))
            line = f"\n{result['said']}MuJoCo: {result['mujoco']}\nGazebo: {result['gazebo']}"
        else:
            result = kept(
                folder / "result.json", partial(rendered, folder, RENDERED[name], given.seed, flags)
            )
            pairs = zip(result.get("found", ()), sorted(result["true"], reverse=True), strict=False)
            line = ", ".join(f"{a:.2f} m for {b:.2f} ({a / b - 1:+.1%})" for a, b in pairs) or result["said"]
        print(f"{name}, {result['seconds']:.0f} s ({result['cpu_seconds']:.0f} s of CPU): {line}", flush=True)


if __name__ == "__main__":
    main()
