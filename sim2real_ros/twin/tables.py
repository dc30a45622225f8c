"""Logs in CSV and JSON, as spreadsheets, scripts and PlotJuggler save them."""

import csv
import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text
from sim2real_ros.robot.joints import Array
from sim2real_ros.twin.recording import Track

MAX_BYTES = 64 * 2**20
SUFFIXES = (".csv", ".tsv", ".txt", ".json")
_TRUTH = {"true": 1.0, "yes": 1.0, "on": 1.0, "false": 0.0, "no": 0.0, "off": 0.0}
_LONGEST_PREAMBLE = 100
# But not a spreadsheet's error, such as #DIV/0! or #N/A.
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
_OTHER_UNITS = re.compile(r"[(\[]\s*(°|deg|rpm|rev|km/h|(?:mm|cm|ms|us|µs|ns|g)\b)", re.IGNORECASE)
_GROUPED = re.compile(r"^[-+−]?[1-9]\d{0,2}([,.])\d{3}$")
_DECIMAL = re.compile(r"([,.])\d")
# Cells of a row that is about something else.
_EMPTY = ("", "nan", "none", "null")
FEWEST_ROWS = 10
# Each column's name, and the other headings that mean the same. One with a `/` is a topic and a field, and
# may have a namespace before it.
Names = Mapping[str, tuple[str, ...]]
# A row's place in the file, for messages, and the text of its cells by column.
Row = tuple[str, dict[str, str]]
T = TypeVar("T")


class Table(NamedTuple):
    path: Path
    # In the order of time, with NaN for an empty cell.
    columns: dict[str, Array]
    warnings: list[str]

    def track(self, name: str, default: float = math.nan) -> Track:
        """The cells that are filled."""
        if name not in self.columns:
            return Track(np.zeros(1), np.array([default]))
        filled = ~np.isnan(self.columns[name])
        return Track(self.columns["time"][filled], self.columns[name][filled])


def key_of(heading: object) -> str:
    """Without its unit, and with a field's path spelt one way."""
    text = re.sub(r"[(\[].*", "", re.sub(r"\[(\d+)\]", r"/\1", str(heading))).strip(" \t#\"'\xa0").casefold()
    return re.sub(r"[\s-]+", "_", text).replace(".", "/").strip("/")


def _match(heading: object, names: Names) -> tuple[str, bool] | None:
    """The column's name, and whether the heading has a namespace more than was asked for."""
    key = key_of(heading)
    # Such as `position[0]`, from a script that logs a list of one.
    keys = {key, key.removesuffix("/0")}
    exact = ((name, False) for name, others in names.items() if not keys.isdisjoint((name, *others)))
    paths = ((name, each) for name, others in names.items() for each in others if "/" in each)
    return next(exact, None) or next(((name, True) for name, path in paths if key.endswith(f"/{path}")), None)


def _check_separators(rows: list[Row]) -> list[str]:
    """`1,234` is a decimal only if other cells, such as `0,5`, show that. Even then it gets a warning."""
    cells = [(f"{where}: `{name}` is `{text}`", text) for where, row in rows for name, text in row.items()]
    unclear = {mark: place for place, text in reversed(cells) for mark in _GROUPED.findall(text)}
    decimal = {mark for _, text in cells if not _GROUPED.match(text) for mark in _DECIMAL.findall(text)}
    for mark, place in unclear.items():
        if (decimal != {","}) if mark == "," else (decimal == {","}):
            fix = "Use a point for decimals in all cells, and nothing between thousands."
            raise InputError(f"{place}, where `{mark}` may mark decimals or thousands. {fix}")
    return [f"{unclear[',']}. As in other cells, the comma marks decimals."] if "," in unclear else []


def _number(cell: str, where: str) -> float:
    text = cell.casefold().replace("−", "-")
    if text in _EMPTY:
        return math.nan
    try:
        value = _TRUTH[text] if text in _TRUTH else float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e15:
        raise InputError(f"{where} is `{text[:40]}`. Write a number in SI units, such as -1234.5.")
    return value


def _known(pairs: Iterable[tuple[str, T]], names: Names, where: str) -> dict[str, T]:
    found: dict[str, T] = {}
    headings: dict[str, str] = {}
    matches = [(*match, heading, value) for heading, value in pairs if (match := _match(heading, names))]
    exact = {name for name, is_longer, _, _ in matches if not is_longer}
    for name, is_longer, heading, value in matches:
        if not (is_longer and name in exact):
            if name in found:
                both = f"as `{headings[name]}` and `{heading}`"
                fix = "Keep one, or give --namespace." if is_longer else "Keep one."
                raise InputError(f"{where} has `{name}` twice, {both}. {fix}")
            headings[name] = heading
            if _OTHER_UNITS.search(str(heading)):
                raise InputError(f"{where} has `{heading}`. Convert it to SI units, with angles in radians.")
            found[name] = value
    return found


def missing_column(path: Path, name: str, names: Names, needed: Iterable[str]) -> InputError:
    exported = next((f" In an export of topics it is /{each}." for each in names[name] if "/" in each), "")
    problem = f"{path} has no row that names the columns {', '.join(needed)}: `{name}` is missing"
    return InputError(f"{problem}. Add it.{exported}")


def _csv_rows(text: str, path: Path, names: Names, needed: tuple[str, ...]) -> list[Row]:
    lines, closest = text.split("\n"), set[str]()
    for start, line in enumerate(lines[:_LONGEST_PREAMBLE]):
        for separator in ",;\t|":
            headings = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            named = {match[0] for each in headings if (match := _match(each, names))}
            closest = max(closest, named.intersection(needed), key=len)
            if set(needed) <= named:
                columns = _known(((each, i) for i, each in enumerate(headings)), names, f"{path}:{start + 1}")
                reader, rows = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True), []
                for cells in reader:
                    if not "".join(cells).strip() or COMMENT.match(cells[0]):
                        continue
                    where = f"{path}:{start + 1 + reader.line_num}"
                    if len(cells) <= max(columns.values()) or "".join(cells[len(headings) :]).strip():
                        problem = f"has {len(cells)} values for {len(headings)} columns"
                        raise InputError(f"{where} {problem}. Correct that row.")
                    rows.append((where, {name: cells[index].strip() for name, index in columns.items()}))
                return rows
    raise missing_column(path, next(name for name in needed if name not in closest), names, needed)


def _json_rows(text: str, path: Path, names: Names) -> list[Row]:
    """A list of entries, or an object with `entries` whose other keys hold for all of them."""
    try:
        tree = json.loads(text)
        header = _known(tree.items(), names, str(path)) if isinstance(tree, dict) else {}
        entries = tree["entries"] if isinstance(tree, dict) else tree
        places = {f"{path}: entry {number}": each for number, each in enumerate(entries, 1)}
        rows = ((at, header | _known(each.items(), names, at)) for at, each in places.items())
        return [(at, {name: str(value).strip() for name, value in row.items()}) for at, row in rows]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}. Correct that line.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a log. Write a list of objects, alone or as `entries`.") from error


def _is_one_run(times: Array, values: Array) -> bool:
    """Rows may be in any order. Runs that were joined go back far and seldom, and then repeat their times."""
    restarts = np.flatnonzero(np.diff(times) < -min(1.0, np.ptp(times) / 2)) + 1
    order = np.argsort(times, kind="stable")
    clashes = (np.diff(times[order]) == 0) & (np.diff(values[order]) != 0)
    is_in_order = (np.diff(times) >= 0).all()
    return bool(not 0 < len(restarts) <= max(1, len(times) // 50) and (is_in_order or clashes.mean() < 0.25))


def _check_column(path: Path, name: str, times: Array, values: Array, is_measured: bool) -> None:
    times, values = times[~np.isnan(values)], values[~np.isnan(values)]
    if len(times) < (FEWEST_ROWS if is_measured else 1):
        raise InputError(f"{path}: `{name}` has {len(times)} values. Give a log in which it was recorded.")
    if is_measured and not (_is_one_run(times, values) and 0 < np.median(np.diff(np.sort(times))) < 1):
        raise InputError(f"{path}: the times do not rise, or are not in seconds. Give one run, in order.")


def read_table(path: Path, names: Names, needed: tuple[str, ...]) -> Table:
    """Columns that are not in `names` are ignored. `needed` begins with `time` and a measured column.

    A row may fill only some of the columns, as when there is one for each message.
    """
    text = read_text(path, MAX_BYTES)
    try:
        is_json = path.suffix.lower() == ".json"
        rows = _json_rows(text, path, names) if is_json else _csv_rows(text, path, names, needed)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}). Save it again.") from error
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"{path} has {len(rows)} rows. Give a log of at least {FEWEST_ROWS}.")
    warnings = _check_separators(rows)
    columns = {
        name: np.array([_number(row.get(name, ""), f"{where}: `{name}`") for where, row in rows])
        for name in dict.fromkeys((*needed, *(name for _, row in rows for name in row)))
    }
    if np.isnan(times := columns["time"]).any():
        raise InputError(f"{rows[int(np.isnan(times).argmax())][0]}: `time` is empty. Write the row's time.")
    for name in needed[1:]:
        _check_column(path, name, times, columns[name], name == needed[1])
    order, columns["time"] = np.argsort(times, kind="stable"), times - times.min()
    filled = {name: values[order] for name, values in columns.items() if not np.isnan(values).all()}
    return Table(path, filled, warnings)


def topic_paths(topic: str | None, namespace: str, *fields: str) -> tuple[str, ...]:
    """The headings that an export of topics gives these fields."""
    full = topic if (topic or "/").startswith("/") else f"{namespace}/{topic}"
    return tuple(key_of(f"{full}/{field}") for field in fields) if topic else ()
