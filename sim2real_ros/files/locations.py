"""Where shipped files and the files that they mention are."""

import os
import re
from functools import cache
from pathlib import Path

from sim2real_ros.files.errors import InputError, suggest

_VARIABLE = re.compile(r"\$\{(\w+)\}")


@cache
def share_directory() -> Path:
    """The folder with config/ and worlds/: the checkout, or share/ of the install prefix."""
    package = Path(__file__).resolve().parent.parent
    for folder in (package.parent, *(parent / "share" / "sim2real_ros" for parent in package.parents)):
        if (folder / "config" / "robots").is_dir():
            return folder
    raise InputError(f"share/sim2real_ros is missing above {package}. Reinstall sim2real_ros.")


def locate(reference: str | Path, kind: str) -> Path:
    """Find a file by its path, or by a shipped name under config/`kind`, such as `balancer/v3`."""
    path = Path(os.path.expanduser(reference))
    if os.path.isfile(path):
        return path.absolute()
    folder = share_directory() / "config" / kind
    shipped = {str(file.relative_to(folder).with_suffix("")): file for file in sorted(folder.rglob("*.yaml"))}
    if str(reference) in shipped:
        return shipped[str(reference)]
    if os.path.isdir(path):
        raise InputError(f"{reference} is a folder. Give the YAML file in it.")
    hint = "Check the path." if path.suffix else suggest(str(reference), shipped)
    raise InputError(f"{reference} is neither a file nor one of the shipped {kind}. {hint}")


def beside(owner: Path, key: str, reference: str, must_exist: bool = True) -> Path:
    """Resolve a path written in `owner`: relative to it, with `~` and `${VARIABLE}` expanded."""

    def expand(match: re.Match[str]) -> str:
        value = os.environ.get(match[1])
        if not value:
            raise InputError(f"{owner}: `{key}` uses ${{{match[1]}}}, which is not set. Export {match[1]}.")
        # A variable's relative path means what it meant in the shell that set it.
        return os.path.abspath(value) if match.start() == 0 else value

    path = owner.parent / os.path.expanduser(_VARIABLE.sub(expand, reference))
    if must_exist and not os.path.isfile(path):
        hint = f"Paths are relative to {owner.name}."
        raise InputError(f"{owner}: `{key}` names {path}, which is not a file. {hint}")
    return path
