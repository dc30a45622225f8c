"""How many of a site's incidents have a replay: what the incident side writes, and the rollout reads."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.storage import read_text
from sim2real_ros.release.fleet.fleet_file import Fleet
from sim2real_ros.release.fleet.messages import Tally


class SiteCoverage(msgspec.Struct, frozen=True, kw_only=True):
    format: int
    incidents: Tally
    replayed: Tally
    # Older than a day, and with no replay.
    overdue: Tally = 0

    @property
    def ratio(self) -> float:
        return min(self.replayed / self.incidents, 1.0) if self.incidents else 1.0


class FleetCoverage(NamedTuple):
    # That of the worst site. None if no site keeps count.
    ratio: float | None = None
    overdue: int = 0
    # Why a site's count is not known.
    problem: str = ""


def read_coverage(path: Path) -> SiteCoverage:
    try:
        coverage = msgspec.json.decode(read_text(path, 2**24), type=SiteCoverage)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is no coverage file ({error}). Write it again.") from error
    if coverage.format != 1:
        raise InputError(
            f"{path} has `format: {coverage.format}`, which is newer than this release. Upgrade it."
        )
    return coverage


def coverage_of(fleet: Fleet) -> FleetCoverage:
    try:
        sites = [
            read_coverage(beside(fleet.path, "coverage", e.coverage))
            for e in fleet.settings.sites
            if e.coverage
        ]
    except InputError as error:
        return FleetCoverage(problem=str(error))
    return FleetCoverage(
        min((each.ratio for each in sites), default=None), sum(each.overdue for each in sites)
    )
