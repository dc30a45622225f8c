"""Worlds from photos and videos. benchmarks/sites.py measures more and larger rooms."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from sim2real_ros.cli.main import main
from sim2real_ros.files.errors import InputError
from sim2real_ros.twin.site.photos.photo_site import PhotoOptions, survey_of_model
from sim2real_ros.twin.site.photos.pictures import photos_in
from sim2real_ros.twin.site.photos.reconstruction import reconstruct
from sim2real_ros.twin.site.photos.scale import read_distance, scale_of
from sim2real_ros.twin.site.photos.upright import stood_up
from sim2real_ros.twin.site.photos.video import frames_of
from support.recordings import stage_result
from support.rendered_sites import Room, Shot, pixel_of, save_photos, save_video, size_of

SIZE, FOCAL, HEIGHT = (280, 210), 194, 1.3
# Seen from its west end only. The crate has no pattern.
ROOM = (5.0, 3.0, 7, [(3.2, 0.0, 3.8, 1.0, 0.5)], ("crates",))
SHOTS = [
    Shot(np.array([x, y, HEIGHT]), yaw, 0.35)
    for x, y, yaw in [
        (0.4, 0.7, 0.4),
        (0.6, 1.2, 0.3),
        (0.5, 1.8, -0.2),
        (0.8, 2.3, -0.4),
        (1.4, 2.0, -0.1),
        (1.6, 1.4, 0.1),
        (1.3, 0.8, 0.4),
    ]
]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder, scratch = tmp_path_factory.mktemp("photos"), tmp_path_factory.mktemp("scratch")
    save_photos(folder, Room(*ROOM), SHOTS, SIZE, FOCAL, sideways=True)
    pictures, _ = photos_in(folder, scratch, 100, ())
    return reconstruct(pictures, scratch, 0, 1), pictures, folder


def test_walls_are_within_5_percent_and_what_was_not_seen_is_blocked(walk):
    survey = survey_of_model(*walk, None, PhotoOptions(camera_height=HEIGHT))
    # The world's x axis may be either of the room's.
    step = (survey.cameras[3] - survey.cameras[0]) / complex(*(SHOTS[3].place - SHOTS[0].place)[:2])
    assert abs(step) == pytest.approx(1, abs=0.02)

    def blocked(places):
        offsets = np.array(places) - complex(*SHOTS[0].place[:2])
        return survey.grid.blocked[survey.grid.cells_of(survey.cameras[0] + offsets * step / abs(step))]

    steps = np.arange(0, 3, 0.01)
    east, north, south = (
        blocked(a + b * steps).argmax() * 0.01
        for a, b in [(2.5 + 2j, 1), (2.8 + 1.5j, 1j), (2.8 + 1.5j, -1j)]
    )
    assert (2.5 + east, north + south) == pytest.approx((5.0, 3.0), rel=0.05)
    # Behind the cameras, on the crate, and in the open.
    assert blocked([0.1 + 1.5j, 0.5 + 2.9j, 3.5 + 0.6j, 2.5 + 1.5j]).tolist() == [True, True, True, False]


def test_each_source_of_scale(walk):
    model, pictures = stood_up(walk[0], walk[2])[0], walk[1]
    true = np.linalg.norm(SHOTS[3].place - SHOTS[0].place) / np.linalg.norm(
        model.centres[3] - model.centres[0]
    )

    def scale(height=None, distance=None, pictures=pictures):
        found, notes = scale_of(
            model, pictures, model.centres[:, 2], height, distance and read_distance(*distance)
        )
        return found / true, notes[0]

    def spot(view, x, y):
        return "IMG_{}.jpg:{},{}".format(view, *pixel_of(SHOTS[view], (x, y, 0), SIZE, FOCAL))

    def with_gps(spread):
        places = spread * np.array([shot.place[1::-1] for shot in SHOTS]) / 111_195 * (1, 2) + (60, 10)
        return [each._replace(position=tuple(at)) for each, at in zip(pictures, places, strict=True)]

    assert scale(distance=("IMG_0.jpg", "IMG_3.jpg", "1.65"))[0] == pytest.approx(1, abs=0.01)
    assert scale(distance=(spot(0, 2.5, 2.5), spot(3, 2.5, 0.5), "2"))[0] == pytest.approx(1, abs=0.03)
    # A walk of two metres is lost in the errors of GPS.
    assumed, said = scale(pictures=with_gps(1))
    assert (assumed, "ASSUMED" in said) == (pytest.approx(1.5 / HEIGHT, rel=0.02), True)
    # The same walk, a hundred times as long.
    long = model._replace(centres=model.centres * (100, 100, 1))
    found, notes = scale_of(long, with_gps(100), model.centres[:, 2], None, None)
    assert (found, "GPS" in notes[0]) == (pytest.approx(true, rel=0.01), True)
    with pytest.raises(InputError, match="Check both"):
        scale(HEIGHT, ("IMG_0.jpg", "IMG_3.jpg", "3"))
    with pytest.raises(InputError, match="not on the floor"):
        scale(distance=("IMG_0.jpg:100,2", "IMG_3.jpg", "3"))


def test_a_floor_that_is_out_of_view_is_not_guessed(walk):
    """As if the cameras had looked up, and seen only the upper part of what they did."""
    model = stood_up(walk[0], walk[2])[0]
    model = model._replace(rotations=Rotation.from_euler("x", -0.62).as_matrix() @ model.rotations)
    rows = np.array([model.pixels_of(view, model.points)[:, 1] for view in range(len(SHOTS))])
    sightings = model.sightings[rows[tuple(model.sightings.T)] < SIZE[1]]
    kept = np.bincount(sightings[:, 1], minlength=len(model.points)) > 0
    sightings[:, 1] = np.cumsum(kept)[sightings[:, 1]] - 1
    with pytest.raises(InputError, match="shows no floor"):
        stood_up(model._replace(points=model.points[kept], sightings=sightings), walk[2])


def test_pieces_that_do_not_overlap_are_named(walk):
    model, pictures, folder = walk
    more = [pictures[0]._replace(label=name) for name in ("hall.jpg", "stairs.jpg", "blur.jpg")]
    model = model._replace(pieces=np.append(model.pieces, [1, 1, -1]))
    notes = " ".join(survey_of_model(model, pictures + more, folder, 0.1, PhotoOptions()).notes)
    assert (
        "2 pieces that do not overlap. The world has only the largest. It lacks: hall.jpg, stairs.jpg"
        in notes
    )
    assert "only they show is unseen: blur.jpg" in notes
    assert "WRONG" not in notes


def noise(seed, size=(160, 120)):
    coarse = np.random.default_rng(seed).integers(0, 255, (size[1] // 8, size[0] // 8), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.NEAREST)


def test_a_folder_as_a_phone_leaves_it(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name, second in (("9.JPG", 3), ("10.jpg", 1), ("a b.png", 2), ("cut.jpg", 4)):
        tags = Image.Exif()
        tags[ExifTags.Base.Orientation] = 8
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:05:01 10:00:0{second}"
        tags.get_ifd(ExifTags.IFD.GPSInfo).update(
            {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 0.0, 36.0)}
        )
        noise(second, (2048, 1024)).transpose(Image.Transpose.ROTATE_270).save(
            folder / name, exif=tags.tobytes()
        )
    (folder / "cut.jpg").write_bytes((folder / "cut.jpg").read_bytes()[:5000])
    for name in ("._9.JPG", "11.HEIC", "12.MOV", "empty.jpg"):
        (folder / name).touch()
    pictures, notes = photos_in(folder, tmp_path, 100, ())
    assert [(each.label, each.size, each.shrink) for each in pictures] == [
        (name, (1024, 512), 0.5) for name in ("10.jpg", "a b.png", "9.JPG")
    ]
    assert pictures[0].position == pytest.approx((-33.5, -70.01))
    assert (
        np.abs(np.asarray(Image.open(pictures[0].file), int) - noise(1, (2048, 1024)).reduce(2)).mean() < 10
    )
    assert [note.partition(": ")[2] for note in notes] == [
        "empty.jpg, cut.jpg.",
        "11.HEIC. Export them as JPEG.",
        "12.MOV.",
    ]


def test_a_video_gives_its_sharp_frames_upright(tmp_path):
    views = [noise(seed) for seed in range(12)]
    save_video(
        tmp_path / "a.mov", [each for each in views for _ in range(3)], sideways=True, blurred=range(0, 36, 3)
    )
    pictures, _ = frames_of(tmp_path / "a.mov", tmp_path, 100, {})
    assert len(pictures) == len(views)
    for picture, view in zip(pictures, views, strict=True):
        assert np.abs(np.asarray(Image.open(picture.file), int) - view).mean() < 12
    pictures, notes = frames_of(tmp_path / "a.mov", tmp_path, 3, {"start": 0, "1.5": 1.5, "end": np.inf})
    assert len(pictures) <= 6
    assert [each.label for each in pictures if not each.label.endswith(" s")] == ["start", "1.5", "end"]
    assert "Raise --max-pictures" in notes[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("photos", "could not be fitted together"),
        ("heic", "Export them as JPEG"),
        ("photos/0.png", "is one picture"),
        ("list.mp4", "is no video that can be read"),
        ("photos --distance 0.png 9.png 3", "names `9.png`"),
        ("photos --distance 0.png 1.png 3,5", "ends in `3,5`"),
        ("photos --camera-height 150", "in metres"),
        ("photos --focal-length 4.2", "35 mm equivalent"),
        ("photos --scale 2", "give --camera-height"),
        ("map.yaml --camera-height 1.5", "is for photos"),
    ],
)
def test_what_cannot_become_a_world_is_refused_with_the_cause(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    for folder in ("photos", "heic"):
        Path(folder).mkdir()
    for seed in range(3):
        noise(seed).save(f"photos/{seed}.png")
        Path(f"heic/{seed}.heic").touch()
    Path("list.mp4").write_text("ffconcat version 1.0\nfile photos/0.png\n")
    Path("map.yaml").touch()
    assert main(["world", *words.split(), "--out", "site.sdf"]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("site*"))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_reconstruction_leaves_nothing(walk, tmp_path, ending):
    words = [sys.executable, "-m", "sim2real_ros.cli.main", "world", walk[2], "--out", tmp_path / "site.sdf"]
    # A shell's background job ignores SIGINT, and its children would too.
    with subprocess.Popen(["env", "--default-signal=INT", f"TMPDIR={tmp_path}", *words]) as process:
        while process.poll() is None and not list(tmp_path.glob("*/database.db")):
            time.sleep(0.02)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.send_signal(ending)
    assert process.returncode == 128 + ending
    assert [Path("/proc", each).exists() for each in children] == [False]
    assert not list(tmp_path.iterdir())


@pytest.mark.thorough
@pytest.mark.timeout(600)
def test_a_video_of_a_whole_room_gives_the_same_world_twice_and_the_amr_drives_in_it(tmp_path):
    room = Room(6.0, 4.0, 8)
    save_video(
        tmp_path / "walk.mp4", (room.picture(each, SIZE, FOCAL) for each in room.walk(30, 1.4, 8, 0.3))
    )
    for name in ("a.sdf", "b.sdf"):
        assert (
            main(
                ["world", str(tmp_path / "walk.mp4"), "--out", str(tmp_path / name), "--camera-height", "1.4"]
            )
            == 0
        )
    assert (tmp_path / "a.sdf").read_text() == (tmp_path / "b.sdf").read_text()
    assert size_of(tmp_path / "a.sdf") == pytest.approx([6, 4], rel=0.05)
    result = stage_result(tmp_path / "out", "sim", "amr", "amr/v1", world=str(tmp_path / "a.sdf"))
    assert result["verdict"] == "pass"
    assert "The last goal was reached" in " ".join(result["reasons"])
