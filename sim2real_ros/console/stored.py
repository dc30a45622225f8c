"""The console's files: releases, the runs' reports, and incidents. None is read twice unless it changes."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

from sim2real_ros.console.views import View, releases_view
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.incidents.archive import read_incident
from sim2real_ros.incidents.bag_writing import STORAGE
from sim2real_ros.release.ledger import ledger_beside
from sim2real_ros.release.trust import Trust
from sim2real_ros.stages.workspace import REPORT, RESULT
from sim2real_ros.workflows.project.incident_report import incident_report
from sim2real_ros.workflows.project.layout import RELEASES
from sim2real_ros.workflows.project.standing import releases_of
from sim2real_ros.workflows.stored_results import read_result

MOST_FOLDERS, _LISTED = 5000, 30
# Evidence also goes out of date with no change of a file.
_KEPT_SECONDS = 60


def _changed(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


def _name(path: Path) -> str:
    """For a link. Only what was listed can be asked for, so no request names a path."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


@lru_cache(maxsize=1)
def _releases(trust: Path, _changes: object) -> View:
    try:
        return releases_view(releases_of(Trust(trust)))
    except InputError as error:
        return {"error": str(error)}


@lru_cache(maxsize=4 * _LISTED)
def _run(folder: Path, changed: int) -> View | None:
    try:
        result = read_result(folder / RESULT)
        title, reason = f"{result['provenance']['policy']['name']} in {result['stage']}", result["reasons"][0]
        return {
            "title": title,
            "verdict": str(result["verdict"]),
            "text": str(reason),
            "date": changed // 10**6,
        }
    except (InputError, LookupError, TypeError):
        return None


@lru_cache(maxsize=4 * _LISTED)
def _incident(folder: Path, changed: int) -> View | None:
    try:
        note = read_incident(folder).note
    except InputError:
        return None
    event = note.event
    text = f"{event.trigger} {event.detail}".strip()
    return {"namespace": note.namespace, "title": event.kind, "text": text, "date": changed // 10**6}


class Stored:
    """For one thread, which is not the web server's."""

    def __init__(self, trust: Path | None, folders: Sequence[Path], robot: str | None) -> None:
        self._trust, self._folders, self._robot = trust, folders, robot
        self._listed: dict[str, Path] = {}
        self._last_page: tuple[str, bytes] = "", b""

    def _files_of_releases(self, trust: Path) -> Iterator[Path]:
        yield from (trust, ledger_beside(trust))
        for folder in (trust.parent, trust.parent / RELEASES):
            yield from folder.glob("*.s2r*")

    def _releases(self) -> View | None:
        if self._trust is None:
            return None
        changes = tuple((each, _changed(each)) for each in self._files_of_releases(self._trust))
        return _releases(self._trust, (changes, time.monotonic() // _KEPT_SECONDS))

    def _walk(self) -> Iterator[tuple[Path, list[str]]]:
        for top in self._folders:
            for folder, inside, files in os.walk(top):
                inside[:] = sorted((each for each in inside if not each.startswith(".")), reverse=True)
                yield Path(folder), files

    def view(self) -> View:
        found, lists = dict(islice(self._walk(), MOST_FOLDERS)), dict[str, list[View]]()
        self._listed = {}
        for key, file, read in (("runs", REPORT, _run), ("incidents", STORAGE, _incident)):
            dated = sorted(
                ((_changed(e / file), e) for e, files in found.items() if file in files), reverse=True
            )
            lists[key] = []
            for changed, folder in dated[:_LISTED]:
                if entry := read(folder, changed):
                    self._listed[_name(folder)] = folder / file
                    lists[key].append(entry | {"report": _name(folder), "folder": str(folder)})
        return lists | {"releases": self._releases(), "folders": list(map(str, self._folders))}

    def report(self, name: str) -> bytes:
        if name not in self._listed:
            self.view()
        if (path := self._listed.get(name)) is None:
            raise InputError("There is no such report among the latest. Go back to the console.")
        if path.name == REPORT:
            return read_bytes(path, 2**27)
        if self._last_page[0] != name:
            self._last_page = name, incident_report(path.parent, self._robot).encode()
        return self._last_page[1]
