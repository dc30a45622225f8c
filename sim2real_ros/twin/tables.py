"""Logs in CSV and JSON, as spreadsheets and scripts save them."""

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

MAX_BYTES = 64 * 2**20
SUFFIXES = (".csv", ".tsv", ".txt", ".json")
_TRUTH = {"true": 1.0, "yes": 1.0, "on": 1.0, "false": 0.0, "no": 0.0, "off": 0.0}
_LONGEST_PREAMBLE = 100
# But not a spreadsheet's error, such as #DIV/0! or #N/A.
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
_OTHER_UNITS = re.compile(r"[(\[]\s*(°|deg|rpm|rev|km/h|(?:mm|cm|ms|us|µs|ns|g)\b)", re.IGNORECASE)
_GROUPED = re.compile(r"^[-+−]?[1-9]\d{0,2}([,.])\d{3}$")
_DECIMAL = re.compile(r"([,.])\d")
# Each column's name, and the other headings that mean the same.
Names = Mapping[str, tuple[str, ...]]
# A row's place in the file, for messages, and the text of its cells by column.
Row = tuple[str, dict[str, str]]
T = TypeVar("T")


class Table(NamedTuple):
    path: Path
    columns: dict[str, Array]
    warnings: list[str]

    def column(self, name: str, default: float) -> Array:
        return self.columns.get(name, np.full(len(self.columns["time"]), default))


def _canonical(heading: object, names: Names) -> str | None:
    key = re.sub(r"[\s-]+", "_", re.sub(r"[(\[].*", "", str(heading)).strip(" \t#\"'\xa0").casefold())
    return next((name for name, others in names.items() if key == name or key in others), None)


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
    try:
        value = _TRUTH[text] if text in _TRUTH else float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not abs(value) < 1e15:
        raise InputError(f"{where} is `{text[:40]}`. Write a number in SI units, such as -1234.5.")
    return value


def _known(pairs: Iterable[tuple[str, T]], names: Names, where: str) -> dict[str, T]:
    found: dict[str, T] = {}
    for heading, value in pairs:
        if name := _canonical(heading, names):
            if name in found:
                raise InputError(f"{where} has `{name}` twice. Keep one.")
            if _OTHER_UNITS.search(str(heading)):
                raise InputError(f"{where} has `{heading}`. Convert it to SI units, with angles in radians.")
            found[name] = value
    return found


def _csv_rows(text: str, path: Path, names: Names, needed: tuple[str, ...]) -> list[Row]:
    lines = text.split("\n")
    for start, line in enumerate(lines[:_LONGEST_PREAMBLE]):
        for separator in ",;\t|":
            headings = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if set(needed) <= {_canonical(each, names) for each in headings}:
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
    raise InputError(f"{path} has no row that names the columns {', '.join(needed)}. Add one.")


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


def read_table(path: Path, names: Names, needed: tuple[str, ...]) -> Table:
    """Columns that are not in `names` are ignored."""
    text = read_text(path, MAX_BYTES)
    try:
        is_json = path.suffix.lower() == ".json"
        rows = _json_rows(text, path, names) if is_json else _csv_rows(text, path, names, needed)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}). Save it again.") from error
    if len(rows) < 10:
        raise InputError(f"{path} has {len(rows)} rows. Give a log of at least 10.")
    warnings = _check_separators(rows)
    columns = {
        name: np.array([_number(row.get(name, ""), f"{where}: `{name}`") for where, row in rows])
        for name in dict.fromkeys((*needed, *rows[0][1]))
    }
    if (steps := np.diff(columns["time"])).min() < 0 or not 0 < np.median(steps) < 1:
        raise InputError(f"{path}: the times do not rise, or are not in seconds. Give one run, in order.")
    return Table(path, columns | {"time": columns["time"] - columns["time"][0]}, warnings)
