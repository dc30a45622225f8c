"""A folder of incidents: each is a bag, with replay.json beside its files once it has been tried."""

import datetime
import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, write_atomically, write_json
from sim2real_ros.files.times import Moment
from sim2real_ros.incidents.bag_writing import STORAGE
from sim2real_ros.incidents.bags import Bag

NOTE, REPLAY, DROPPED, COVERAGE = "sim2real_incident", "replay.json", "dropped.json", "coverage.json"
# A recording that someone asked for has nothing to reproduce.
REQUEST = "request"
OVERDUE = datetime.timedelta(hours=24)


class Trigger(msgspec.Struct, frozen=True):
    stamp: int
    kind: str
    trigger: str
    detail: str = ""
    value: float | None = None
    limit: float | None = None


class Note(msgspec.Struct, frozen=True, kw_only=True):
    """What an incident's bag says of itself."""

    format: Literal[1]
    recorded: Moment
    robot: str
    namespace: str
    event: Trigger
    # By role: the policy's name, and the hashes of its bundle, its contract and its models.
    policies: dict[str, dict[str, Any]]


class Incident(NamedTuple):
    path: Path
    note: Note

    @property
    def replay(self) -> dict[str, Any]:
        """Empty until it has been tried."""
        try:
            return dict(json.loads(read_text(self.path / REPLAY, 2**24)))
        except (InputError, ValueError, TypeError):
            return {}

    @property
    def needs_replay(self) -> bool:
        return self.note.event.kind != REQUEST and not self.replay.get("reproduced")


def read_incident(path: Path) -> Incident:
    bag = Bag(path)
    next(iter(bag), None)
    try:
        note = msgspec.json.decode(bag.findings.metadata[NOTE]["json"], type=Note)
    except (KeyError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} has no note of a flight recorder that this release reads. Give an incident."
        ) from error
    return Incident(path if path.is_dir() else path.parent, note)


def incident_folders(folder: Path) -> Iterator[Path]:
    """At any depth, so that several robots' folders can be gathered in one."""
    for path in sorted(folder.rglob(STORAGE), key=lambda each: each.parent.name):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            yield path.parent


def incidents_in(folder: Path) -> tuple[list[Incident], list[str]]:
    """Oldest first, and why any others cannot be read."""
    incidents, unreadable = [], []
    for path in incident_folders(folder):
        try:
            incidents.append(read_incident(path))
        except InputError as error:
            unreadable.append(str(error))
    return incidents, unreadable


def _dropped(path: Path) -> dict[str, list[str]]:
    try:
        counted = json.loads(read_text(path, 2**24))
        return {key: list(counted[key]) for key in ("replayed", "unreplayed")}
    except (InputError, ValueError, TypeError, KeyError):
        return {"replayed": [], "unreplayed": []}


def _size(folder: Path) -> int:
    return sum(each.stat().st_size for each in folder.iterdir())


def _make_room(folder: Path, needed: int, quota: int) -> list[str]:
    """Those that have a replay go first. Returns the names of the others that had to go."""
    sizes, lost = {path: _size(path) for path in incident_folders(folder)}, list[str]()
    if (excess := sum(sizes.values()) + needed - quota) <= 0:
        return lost
    dropped = _dropped(folder / DROPPED)
    for incident in sorted(incidents_in(folder)[0], key=lambda each: each.needs_replay):
        if excess <= 0:
            break
        lost += [incident.path.name] * incident.needs_replay
        if incident.note.event.kind != REQUEST:
            dropped["unreplayed" if incident.needs_replay else "replayed"].append(incident.path.name)
            write_json(folder / DROPPED, {"format": 1} | dropped)
        excess -= sizes[incident.path]
        shutil.rmtree(incident.path)
    return lost


def keep(folder: Path, note: Note, files: Mapping[str, bytes], quota: int) -> tuple[Path | None, list[str]]:
    """Where it went, and the incidents with no replay that were dropped, perhaps this very one."""
    name = f"{note.recorded:%Y-%m-%d_%H-%M-%S}_{note.event.trigger}_{secrets.token_hex(3)}"
    if (size := sum(map(len, files.values()))) > quota:
        dropped = _dropped(folder / DROPPED)
        write_json(folder / DROPPED, {"format": 1} | dropped | {"unreplayed": [*dropped["unreplayed"], name]})
        return None, [name]
    lost, partial = _make_room(folder, size, quota), folder / f".{name}"
    try:
        for file, data in files.items():
            write_atomically(partial / file, data)
        partial.replace(folder / name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder / name, lost


def coverage_in(folder: Path, now: Moment) -> dict[str, Any]:
    """What a rollout reads. One that was dropped or cannot be read counts as having no replay."""
    found, unreadable = incidents_in(folder)
    incidents = [each for each in found if each.note.event.kind != REQUEST]
    dropped = [_dropped(path) for path in folder.rglob(DROPPED)]
    gone, lost = (sum(len(each[key]) for each in dropped) for key in ("replayed", "unreplayed"))
    replayed, total = (
        gone + sum(not each.needs_replay for each in incidents),
        len(incidents) + gone + lost + len(unreadable),
    )
    overdue = [
        each.path.name for each in incidents if each.needs_replay and now - each.note.recorded > OVERDUE
    ]
    return {
        "format": 1,
        "incidents": total,
        "replayed": replayed,
        "replay_coverage": replayed / total if total else None,
        "overdue": len(overdue),
        "overdue_incidents": overdue,
        "dropped_without_replay": lost,
        "unreadable": unreadable,
    }
