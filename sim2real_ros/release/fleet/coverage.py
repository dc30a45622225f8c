"""How many of a site's incidents have a replay: what the incident side writes, and the rollout reads."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from sim2real_ros.files.errors import InputError, check_format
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
    check_format(path, coverage.format)
    return coverage


def coverage_of(fleet: Fleet) -> FleetCoverage:
    files = [site.coverage for site in fleet.settings.sites if site.coverage]
    try:
        sites = [read_coverage(beside(fleet.path, "coverage", each)) for each in files]
    except InputError as error:
        return FleetCoverage(problem=str(error))
    return FleetCoverage(min((e.ratio for e in sites), default=None), sum(e.overdue for e in sites))
