import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.twin.tables import read_table

NAMES = {"time": (), "position": ()}


def table(folder, *top):
    rows = [*top, *(f"{1 + step / 100},{step}" for step in range(10))]
    (folder / "log.csv").write_text("\n".join(rows))
    return read_table(folder / "log.csv", NAMES, tuple(NAMES))


def test_comments_and_si_units_are_passed_over(tmp_path):
    found = table(tmp_path, "Time (s),Position [rad]", "# warmed up")
    assert found.columns["position"].tolist() == list(range(10))


@pytest.mark.parametrize(
    ("top", "message"),
    [
        (("time,position (deg)",), r"log.csv:1 has `position \(deg\)`. Convert"),
        (("time [ms],position",), "Convert it to SI units"),
        (("time,position", "#DIV/0!,1"), "log.csv:2: `time` is `#div/0!`"),
        (("time,position", "#N/A,1"), "Write a number"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, top, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, *top)
