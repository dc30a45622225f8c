"""A folder of incidents: each is a bag, with replay.json beside its files once it has been tried."""

import datetime
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import doc
from sim2real_ros.files.storage import read_text, write_atomically, write_json
from sim2real_ros.files.times import Moment

NOTE, REPLAY, DROPPED, COVERAGE = "sim2real_incident", "replay.json", "dropped.json", "coverage.json"
# A recording that someone asked for has nothing to reproduce.
REQUEST = "request"
OVERDUE = datetime.timedelta(hours=24)
T = TypeVar("T")


class Trigger(msgspec.Struct, frozen=True):
    stamp: int
    kind: str
    trigger: str
    detail: str = ""
    value: float | None = None
    limit: float | None = None


class PolicyHashes(msgspec.Struct, frozen=True):
    name: str = ""
    bundle: str | None = None
    contract_sha256: str = ""
    model_sha256: list[str] = []


class Note(msgspec.Struct, frozen=True, kw_only=True):
    """The metadata in an incident's bag."""

    format: Literal[1]
    recorded: Moment
    robot: str
    namespace: str
    event: Trigger
    # By role.
    policies: dict[str, PolicyHashes]
    # The topics of which only some messages fitted in `recorder.memory`. Their gaps are the recorder's.
    thinned: list[str] = []
    # Not even the small messages fitted, so the bag begins later than `recorder.before` asks.
    shortened: bool = False
    # The topics that nobody published: the recorder made them from the others, for RViz and Foxglove.
    derived: list[str] = []


class Replay(msgspec.Struct, kw_only=True):
    """An incident's replay.json. A scenario that a person wrote has no causes, lateness or seconds."""

    format: int = 1
    tried: str = ""
    reproduced: bool = False
    why: str = ""
    scenario: Annotated[str | None, doc("The name of the scenario's file.")] = None
    causes: Annotated[dict[str, float] | UnsetType, doc("The perturbations that explain it.")] = UNSET
    lateness: Annotated[float | UnsetType | None, doc("Simulated minus recorded trigger time, s.")] = UNSET
    seconds: Annotated[float | UnsetType, doc("How long the search took.")] = UNSET


class Coverage(msgspec.Struct, kw_only=True):
    """A folder's coverage.json, which a rollout reads."""

    format: int = 1
    incidents: int
    replayed: int
    replay_coverage: float | None
    overdue: Annotated[int, doc("Incidents that are older than a day and have no replay.")]
    overdue_incidents: list[str]
    dropped_without_replay: int
    unreadable: list[str]


class _Dropped(msgspec.Struct):
    """The names of the incidents that were deleted to keep within the quota."""

    format: int = 1
    replayed: list[str] = []
    unreplayed: list[str] = []


def _read_json(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(read_text(path, 2**24), type=kind)
    except (InputError, msgspec.DecodeError):
        return None


class Incident(NamedTuple):
    path: Path
    note: Note

    @property
    def replay(self) -> Replay | None:
        """None until it has been tried."""
        return _read_json(self.path / REPLAY, Replay)

    @property
    def needs_replay(self) -> bool:
        return self.note.event.kind != REQUEST and not (self.replay or Replay()).reproduced


def derived_topics(metadata: Mapping[str, Mapping[str, str]]) -> list[str]:
    """Of any bag."""
    try:
        return msgspec.json.decode(metadata[NOTE]["json"], type=Note).derived
    except (KeyError, msgspec.DecodeError):
        return []


def read_incident(path: Path) -> Incident:
    # Imported here, as a running stage needs only the records above.
    from sim2real_ros.incidents.bags import Bag

    bag = Bag(path)
    next(iter(bag), None)
    try:
        note = msgspec.json.decode(bag.findings.metadata[NOTE]["json"], type=Note)
    except (KeyError, msgspec.DecodeError) as error:
        raise InputError(f"{path} has no readable flight recorder metadata. Give an incident.") from error
    return Incident(path if path.is_dir() else path.parent, note)


def incident_folders(folder: Path) -> Iterator[Path]:
    """At any depth, so that several robots' folders can be gathered in one."""
    from sim2real_ros.incidents.bag_writing import STORAGE

    for path in sorted(folder.rglob(STORAGE), key=lambda each: each.parent.name):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            yield path.parent


def incidents_in(folder: Path) -> tuple[list[Incident], list[str]]:
    """Returns the incidents, oldest first, and an error message for each that cannot be read."""
    incidents, unreadable = [], []
    for path in incident_folders(folder):
        try:
            incidents.append(read_incident(path))
        except InputError as error:
            unreadable.append(str(error))
    return incidents, unreadable


def _note_dropped(folder: Path, name: str, needs_replay: bool) -> None:
    dropped = _read_json(folder / DROPPED, _Dropped) or _Dropped()
    (dropped.unreplayed if needs_replay else dropped.replayed).append(name)
    write_json(folder / DROPPED, dropped)


def _size(folder: Path) -> int:
    return sum(each.stat().st_size for each in folder.iterdir())


def _make_room(folder: Path, needed: int, quota: int) -> list[str]:
    """Deletes replayed incidents first. Returns the names of deleted incidents that had no replay."""
    sizes, lost = {path: _size(path) for path in incident_folders(folder)}, list[str]()
    if (excess := sum(sizes.values()) + needed - quota) <= 0:
        return lost
    for incident in sorted(incidents_in(folder)[0], key=lambda each: each.needs_replay):
        if excess <= 0:
            break
        lost += [incident.path.name] * incident.needs_replay
        if incident.note.event.kind != REQUEST:
            _note_dropped(folder, incident.path.name, incident.needs_replay)
        excess -= sizes[incident.path]
        shutil.rmtree(incident.path)
    return lost


def keep(folder: Path, note: Note, files: Mapping[str, bytes], quota: int) -> tuple[Path | None, list[str]]:
    """Returns the new folder, and the dropped incidents that had no replay. That may be this one."""
    name = f"{note.recorded:%Y-%m-%d_%H-%M-%S}_{note.event.trigger}_{secrets.token_hex(3)}"
    if (size := sum(map(len, files.values()))) > quota:
        _note_dropped(folder, name, needs_replay=True)
        return None, [name]
    lost, partial = _make_room(folder, size, quota), folder / f".{name}"
    try:
        for file, data in files.items():
            write_atomically(partial / file, data)
        partial.replace(folder / name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder / name, lost


def coverage_in(folder: Path, now: Moment) -> Coverage:
    """An incident that cannot be read counts as having no replay."""
    found, unreadable = incidents_in(folder)
    incidents = [each for each in found if each.note.event.kind != REQUEST]
    waiting = [each for each in incidents if each.needs_replay]
    dropped = [_read_json(path, _Dropped) or _Dropped() for path in folder.rglob(DROPPED)]
    lost = sum(len(each.unreplayed) for each in dropped)
    replayed = len(incidents) - len(waiting) + sum(len(each.replayed) for each in dropped)
    total = replayed + len(waiting) + lost + len(unreadable)
    overdue = [each.path.name for each in waiting if now - each.note.recorded > OVERDUE]
    return Coverage(
        incidents=total,
        replayed=replayed,
        replay_coverage=replayed / total if total else None,
        overdue=len(overdue),
        overdue_incidents=overdue,
        dropped_without_replay=lost,
        unreadable=unreadable,
    )
