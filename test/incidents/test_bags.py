"""Bags as people have them."""

import shutil
import sqlite3
import tracemalloc

import pytest
import yaml
import zstandard
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from sim2real_ros.cli.main import main
from sim2real_ros.files.errors import InputError
from sim2real_ros.incidents.bag_files import Message, Topic
from sim2real_ros.incidents.bag_timing import timing_of
from sim2real_ros.incidents.bag_writing import STORAGE, bag_of
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.robot.samples import OdomSample, TwistSample
from sim2real_ros.wire import cdr
from support.commands import result_in
from support.files import rover_file, rover_policy
from support.samples import MS

ODOM, COMMAND = (
    Topic("/bay/odom", "nav_msgs/msg/Odometry"),
    Topic("/bay/base/cmd_vel", "geometry_msgs/msg/Twist"),
)
START = 1_700_000_000_000 * MS
BAGS = (
    "abitobot",
    "bagel_db3_zstd",
    "nav2_cm_zstd",
    "neato_drive_square",
    "neato_finite_state_controller",
    "tb3_walker_surya",
)


def drive(count, first=0):
    for tick in range(first, first + count):
        stamp = START + 50 * MS * tick
        yield Message(
            ODOM,
            stamp + 5 * MS,
            cdr.write_odometry(OdomSample(stamp, (tick / 80, 0, 0), (0, 0, 0, 1), (0.25, 0, 0), (0, 0, 0))),
        )
        yield Message(COMMAND, stamp + 9 * MS, cdr.write_twist(TwistSample(0, (0.25, 0, 0))))


def written(folder, messages, **options):
    folder.mkdir(exist_ok=True)
    for name, data in bag_of(list(messages), {}, **options).items():
        (folder / name).write_bytes(data)
    return folder


def counts(path):
    return {topic: each.count for topic, each in timing_of(Bag(path), [], "", False)[0].items()}


@pytest.mark.parametrize("name", BAGS)
def test_other_peoples_bags_with_and_without_their_metadata(data, tmp_path, name):
    stated = yaml.safe_load((data / "bags" / name / "metadata.yaml").read_text())[
        "rosbag2_bagfile_information"
    ]
    expected = {
        each["topic_metadata"]["name"]: each["message_count"] for each in stated["topics_with_message_count"]
    }
    assert main(["monitor", "--bag", str(data / "bags" / name), "--out", str(tmp_path / "out")]) == 0
    result = result_in(tmp_path / "out")
    assert ({topic: each["count"] for topic, each in result["topics"].items()}, result["warnings"]) == (
        expected,
        [],
    )
    bare = shutil.copytree(
        data / "bags" / name, tmp_path / "bare", ignore=shutil.ignore_patterns("metadata.yaml")
    )
    assert counts(bare) == counts(Bag(bare).files[0]) == expected


def test_what_we_write_opens_in_the_libraries_of_others(tmp_path):
    folder = written(tmp_path / "bag", drive(20))
    with AnyReader([folder]) as reader:
        decoded = [reader.deserialize(data, each.msgtype) for each, _, data in reader.messages()]
    assert (len(decoded), decoded[2].pose.pose.position.x) == (40, 1 / 80)
    with (folder / STORAGE).open("rb") as stream:
        assert make_reader(stream, validate_crcs=True).get_summary().statistics.message_count == 40


def test_an_mcap_cut_at_any_byte_gives_its_complete_chunks_and_a_warning(tmp_path):
    path = (
        written(tmp_path / "bag", [each for each in drive(12) if each.topic == COMMAND], chunk_bytes=250)
        / STORAGE
    )
    whole, everything = path.read_bytes(), [each.time for each in Bag(path)]
    with path.open("rb") as stream:
        chunks = make_reader(stream).get_summary().chunk_indexes
    assert len(chunks) > 2
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        complete = [
            each.message_end_time for each in chunks if each.chunk_start_offset + each.chunk_length <= length
        ]
        bag = Bag(path)
        assert [each.time for each in bag] == [
            time for time in everything if time <= max(complete, default=0)
        ]
        assert "cut off" in bag.findings.warnings[0]


def test_split_compressed_and_miscounted(tmp_path):
    folder = written(tmp_path / "bag", drive(1))
    (folder / STORAGE).unlink()
    for number in range(11):
        part = bag_of(list(drive(5, 5 * number)), {})[STORAGE]
        (folder / f"part_{number}.mcap{'.zstd' * (number % 2)}").write_bytes(
            zstandard.compress(part) if number % 2 else part
        )
    bag = Bag(folder)
    assert list(map(tuple, bag))[-1][1:] == tuple(list(drive(55))[-1])[1:]
    assert bag.findings.warnings == [
        "metadata.yaml counts 2 messages, and the files hold 110. Is one missing?"
    ]


def test_sqlite_with_compressed_messages_an_unknown_type_and_a_lost_end(tmp_path):
    database = sqlite3.connect(path := tmp_path / "bag.db3")
    database.executescript(
        """CREATE TABLE topics (id INTEGER PRIMARY KEY, name, type);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, topic_id, timestamp, data);
        INSERT INTO topics VALUES (1, '/odom', 'nav_msgs/msg/Odometry'), (2, '/own', 'ours/msg/Own');"""
    )
    rows = [(1 + (each.topic != ODOM), each.time, zstandard.compress(each.data)) for each in drive(500)]
    database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    database.commit()
    database.close()
    figures = timing_of(Bag(path), [], "", False)[0]
    assert (figures["/odom"].age.p50, figures["/own"].count) == (pytest.approx(0.005, rel=0.02), 500)
    path.write_bytes(path.read_bytes()[:30_000])
    bag = Bag(path)
    assert (100 < len(list(bag)) < 1000, "cut off" in bag.findings.warnings[0]) == (True, True)


def test_what_is_no_bag(tmp_path):
    (tmp_path / "notes.txt").write_text("no bag at all")
    for path in (tmp_path, tmp_path / "notes.txt", tmp_path / "absent"):
        with pytest.raises(InputError, match=r"Give an MCAP|Give a bag"):
            Bag(path)


def test_ten_times_the_bag_takes_no_more_memory(tmp_path):
    def peak(count):
        folder = written(tmp_path / str(count), drive(count), chunk_bytes=2**16)
        tracemalloc.start()
        assert counts(folder)[ODOM.name] == count
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(400) * 1.2 > peak(4000)


@pytest.mark.parametrize(("speed", "status"), [(0.3, 0), (-0.5, 1)])
def test_shadow_on_a_bag(tmp_path, speed, status):
    files = [
        "--robot",
        rover_file(tmp_path),
        "--policy",
        rover_policy(tmp_path, "new", speed),
        "--out",
        tmp_path / "out",
    ]
    assert (
        main(list(map(str, ["run", "shadow", "--bag", written(tmp_path / "bag", drive(2000)), *files])))
        == status
    )
    result = result_in(tmp_path / "out")
    assert result["shadow"]["joints"][0]["rms"] == pytest.approx(abs(speed - 0.25))
    assert result["metrics"]["compared_seconds"] == pytest.approx(100, abs=0.2)
