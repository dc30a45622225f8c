"""Finds the files that models and worlds refer to, without the network."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_bytes
from sim2real_ros.model.fuel import cached, fuel_resource, not_cached

_NEARBY = 5


def search_path(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def is_package(folder: Path, package: str) -> bool:
    """By its own name, or by that in its manifest, since a repository is often named otherwise."""
    manifest = folder / "package.xml"
    if folder.name == package or not os.path.isfile(manifest):
        return folder.name == package and folder.is_dir()
    name = re.search(rb"<name>\s*(\S+?)\s*</name>", read_bytes(manifest, 2**20))
    return name is not None and name[1] == package.encode()


def _roots_of(package: str, owner: Path) -> Iterator[Path]:
    """Where a package or model may be: installed, on a search path, or around the file itself."""
    yield from (prefix / "share" / package for prefix in search_path("AMENT_PREFIX_PATH"))
    for variable in ("GZ_SIM_RESOURCE_PATH", "SDF_PATH", "ROS_PACKAGE_PATH"):
        yield from (folder / package for folder in search_path(variable))
    around = owner.absolute().parents
    yield from (folder / package for folder in around)
    # The file's own package, or one that was cloned beside it.
    for folder in around[:_NEARBY] if re.fullmatch(r"[\w-]+", package) else ():
        manifests = sorted([*folder.glob("*/package.xml"), *folder.glob(f"*/{package}/package.xml")])
        yield from (each.parent for each in manifests if is_package(each.parent, package))
    # A package that was copied out of its workspace often has another folder name.
    yield from around[:3]


def find_package(package: str, owner: Path) -> Path | None:
    for root in _roots_of(package, owner):
        if (root.name == package and root.is_dir()) or (root / "package.xml").is_file():
            return root
    return None


def find_resource(uri: str, owner: Path) -> Path | None:
    if resource := fuel_resource(uri):
        return cached(resource)
    scheme, separator, rest = uri.strip().partition("://")
    if not separator or scheme == "file":
        candidates = [owner.parent / (rest if separator else scheme)]
    elif scheme in ("package", "model"):
        package, _, inside = rest.partition("/")
        candidates = [root / inside for root in _roots_of(package, owner) if inside or root.name == package]
    else:
        return None
    return next((path.absolute() for path in candidates if os.path.exists(path)), None)


def require_resource(uri: str, owner: Path) -> Path:
    if path := find_resource(uri, owner):
        return path
    if resource := fuel_resource(uri):
        raise not_cached(owner, [resource])
    if uri.strip().startswith("http"):
        raise InputError(f"{owner} includes {uri}, and nothing is downloaded here. Give the path of a copy.")
    raise InputError(f"{owner} includes {uri}, which was not found. Add its folder to GZ_SIM_RESOURCE_PATH.")
