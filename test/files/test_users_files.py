"""Files as people save them, and mistakes as people make them."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.files.xml_tree import read_xml
from sim2real_ros.robot.description import load_robot

CLEAN = "format: 1\nname: Zoë\njoints:\n  wheel: {effort: 3}\ntiming:\n  deadline: 0.001\n"


def load(tmp_path, content):
    path = tmp_path / "robot.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_robot(path).settings


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3"),
        f"---\n{CLEAN}...\n",
        CLEAN.rstrip(),
        CLEAN.replace(" ", "\xa0"),
    ],
)
def test_it_reads_like_a_clean_file(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (CLEAN.replace("deadline", "dedline"), "timing.dedline.*Did you mean `deadline`"),
        (CLEAN + "name: again\n", "`name`"),
        (CLEAN.replace("0.001", "-1"), "timing.deadline"),
        (CLEAN.replace("0.001", ".nan"), "timing.deadline"),
        (CLEAN.replace("0.001", "soon"), "timing.deadline.*number"),
        (CLEAN.replace("format: 1", "format: 2"), "format"),
        (CLEAN.replace("format: 1\n", ""), "Add `format: 1`"),
        (CLEAN + "topics: {imu: 'my imu'}\n", "topics.imu"),
        (CLEAN + "start: {pose: {weel: 1}}\n", "Did you mean `wheel`"),
        (CLEAN + "fall: {tilt: 0.5}\nenvelope: {tilt: 0.6}\n", "envelope.tilt"),
        (CLEAN + "model: !!python/object/apply:os.getcwd []\n", "robot.yaml"),
        ("a: " + "[" * 50 + "]" * 50, "32"),
        (" " * 2**21, "1 MiB"),
        ("", "robot.yaml"),
        (CLEAN + "clearance: 1\n", "`clearance` is `1`. Write `key: value` pairs"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.encode("utf-16-le").replace(b"\xeb", b"e"), "Save it as UTF-8"),
        (CLEAN.encode("cp1252"), r"yaml:2: .* Save it as UTF-8"),
        (f"```yaml\n{CLEAN}```\n", "yaml:1: .*Remove the lines that start with ```"),
        (CLEAN.replace("0.001", "1,234"), "yaml:6: `timing.deadline` is `1,234`.*Use a point"),
        (CLEAN.replace("effort: 3", "effort: 1,234"), "yaml:4: `joints.wheel.234` is not a known key"),
        (CLEAN.replace("effort: 3", "effort: 3 Nm"), "yaml:4: `joints.wheel.effort` is `3 Nm`.*no unit"),
        (CLEAN.replace("effort: 3", "effort: "), "yaml:4: `joints.wheel.effort` is empty"),
        (CLEAN.replace("effort: 3", "position: [1, 2, 3]"), "position` has 3 values. Write 2"),
        (CLEAN.replace("Zoë", "NEEDS_ANSWER"), "yaml:2: `name` still needs an answer"),
        (CLEAN + "command: {type: twits}\n", "`command.type` cannot be `twits`. Did you mean `twist`"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_a_mistake_is_refused_with_the_file_and_the_key(tmp_path, content, named):
    with pytest.raises(InputError, match=named) as refusal:
        load(tmp_path, content)
    assert "robot.yaml" in str(refusal.value)


def test_aliases_cannot_blow_a_small_file_up(tmp_path):
    lines = ["a0: &a0 [1, 1]"] + [f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 30)]
    with pytest.raises(InputError, match="100"):
        load(tmp_path, "\n".join(lines))


@given(st.integers(0, len(CLEAN)), st.text(":-[]{}&*!|>'\"#%@,?\n\t 1e.x", max_size=6))
def test_any_slip_loads_or_is_refused_cleanly(tmp_path, place, slip):
    with contextlib.suppress(InputError):
        assert load(tmp_path, CLEAN[:place] + slip + CLEAN[place:]).format == 1


def test_xml_entities_are_refused(tmp_path):
    path = tmp_path / "robot.urdf"
    path.write_text('<!DOCTYPE r [<!ENTITY a "aaaa">]><robot name="&a;"/>')
    with pytest.raises(InputError, match=r"robot\.urdf"):
        read_xml(path)


def test_a_failed_write_leaves_nothing_half_done(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(InputError, match="cannot be written"):
        write_atomically(tmp_path / "taken", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
