"""Models from Gazebo Fuel, looked up in the cache that `gz fuel download` fills. Nothing is downloaded."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from sim2real_ros.files.errors import InputError

_URL = re.compile(
    r"(?P<scheme>https?)://(?P<host>[^/\s]+)/+(?:\d+\.\d+/+)?(?P<owner>[^/\s]+)/+(?P<kind>models|worlds)/+"
    r"(?P<name>[^/\n]+)(?:/+(?P<version>\d+|tip))?(?:/+files/+(?P<file>.+?))?/*",
    re.IGNORECASE,
)
# One server under its names over the years. The cache has a folder for whichever a download used.
_PUBLIC = ("fuel.gazebosim.org", "fuel.ignitionrobotics.org", "api.ignitionfuel.org", "app.gazebosim.org")


class FuelResource(NamedTuple):
    scheme: str
    host: str
    owner: str
    kind: str
    name: str
    # Empty for the latest.
    version: str
    file: str

    @property
    def download(self) -> str:
        host = _PUBLIC[0] if self.host in _PUBLIC else self.host
        url = f"{self.scheme}://{host}/1.0/{self.owner}/{self.kind}/{self.name}/{self.version}"
        return f"gz fuel download -u {shlex.quote(url.rstrip('/'))}"


def fuel_resource(uri: str) -> FuelResource | None:
    if not (found := _URL.fullmatch(uri.strip())):
        return None
    scheme, host, owner, kind, name, version, file = found.groups("")
    number = version.lstrip("0") if version.isdigit() else ""
    return FuelResource(scheme, host.lower(), unquote(owner), kind.lower(), unquote(name), number, file)


def caches() -> list[Path]:
    named = os.environ.get("GZ_FUEL_CACHE_PATH") or os.environ.get("IGN_FUEL_CACHE_PATH")
    usual = ("~/.gz/fuel", "~/.ignition/fuel")
    return [Path(os.path.expanduser(each)).absolute() for each in ([named] if named else usual)]


def _inside(folders: Iterable[Path], name: str) -> list[Path]:
    """Newer caches are in lower case, and a space may be written %20."""
    found = (each for folder in folders for each in sorted(folder.glob("*/")))
    return [each for each in found if unquote(each.name).lower() == name.lower()]


def cached(resource: FuelResource) -> Path | None:
    """The model's folder, or its file. Another version than the one asked for is never used."""
    hosts = dict.fromkeys([resource.host, *(_PUBLIC if resource.host in _PUBLIC else ())])
    folders = [folder for host in hosts for folder in _inside(caches(), host)]
    for name in (resource.owner, resource.kind, resource.name):
        folders = _inside(folders, name)
    versions = [each for folder in folders for each in folder.glob("*/") if each.name.isdecimal()]
    # A download that was cut off leaves a folder with no model.config.
    whole = [each for each in versions if resource.kind == "worlds" or (each / "model.config").is_file()]
    fitting = [each for each in whole if resource.version in ("", each.name)]
    if not fitting:
        return None
    latest = max(fitting, key=lambda each: int(each.name))
    paths = (latest / file.lstrip("/") for file in (resource.file, unquote(resource.file)))
    return next((path for path in paths if os.path.exists(path)), None)


def not_cached(owner: Path, resources: Iterable[FuelResource]) -> InputError:
    lines: dict[str, str] = {}
    for each in resources:
        lacks_file = each.file and cached(each._replace(file=""))
        note = f"   # the cached copy lacks {each.file}: delete it first" if lacks_file else ""
        lines.setdefault(each.download.lower(), f"\n  {each.download}{note}")
    return InputError(
        f"{owner} needs Fuel models that are not in {caches()[0]}, and nothing is downloaded here. "
        f"Set GZ_FUEL_CACHE_PATH to a cache that has them, or run:{''.join(lines.values())}"
    )
