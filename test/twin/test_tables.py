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


def semicolons(folder, mark, cell):
    rows = [f"0{mark}{step};{cell}" for step in range(10)]
    (folder / "log.csv").write_text("\n".join(["time;position", *rows]))
    return read_table(folder / "log.csv", NAMES, tuple(NAMES))


@pytest.mark.parametrize(("mark", "cell"), [(".", "1,234"), (".", "-12,345"), (",", "1.234")])
def test_a_separator_that_may_mark_thousands_is_refused(tmp_path, mark, cell):
    with pytest.raises(InputError, match=f"log.csv:2: `position` is `{cell}`.*decimals or thousands"):
        semicolons(tmp_path, mark, cell)


def test_decimal_commas_are_read_and_a_doubtful_one_gets_a_warning(tmp_path):
    clear, doubtful = semicolons(tmp_path, ",", "0,234"), semicolons(tmp_path, ",", "1,234")
    assert (clear.columns["position"][0], clear.warnings) == (0.234, [])
    assert doubtful.columns["position"][0] == 1.234
    assert "log.csv:2: `position` is `1,234`" in doubtful.warnings[0]


def test_broken_json_is_refused_with_its_line(tmp_path):
    (tmp_path / "log.json").write_text('[\n{"time": 0},\n]')
    with pytest.raises(InputError, match=r"log.json:\d: not valid JSON"):
        read_table(tmp_path / "log.json", NAMES, tuple(NAMES))
