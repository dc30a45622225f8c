"""Expands xacro, with the arguments that the user gave."""

import re
from collections.abc import Mapping
from pathlib import Path

from sim2real_ros.files.errors import InputError, suggest
from sim2real_ros.files.extras import library
from sim2real_ros.files.xml_tree import Element, parse_xml, to_text
from sim2real_ros.model.resources import find_package, is_package

_SUBSTITUTION = re.compile(r"\$\{|\$\((arg|eval|env|optenv|dirname|find) ?")
_UNDEFINED = re.compile(r"Undefined substitution argument (\S+)")
_HOW = "`import --xacro-arg {0}:=VALUE`, or as `simulation.xacro_args: {{{0}: VALUE}}` in the robot file"
# What is dropped from a model anyway. Plain URDFs have `$(find ...)` in their plugins.
_UNUSED = ("gazebo", "plugin", "ros2_control", "visual")


def _substitutes(element: Element) -> bool:
    texts = (*element.attrib.values(), element.text or "")
    inside = (each for each in element if each.tag not in _UNUSED)
    return any(map(_SUBSTITUTION.search, texts)) or any(map(_substitutes, inside))


def is_xacro(root: Element) -> bool:
    return any(element.tag.startswith("xacro:") for element in root.iter()) or _substitutes(root)


class _Arguments(dict[str, str]):
    """Notes which names the files ask for, so that a mistyped one is not ignored."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def _failure(path: Path, root: Element, error: Exception, given: Mapping[str, str]) -> InputError:
    cause = " ".join(str(error).split())[:400].rstrip(".")
    if missing := _UNDEFINED.search(cause):
        return InputError(
            f"{path} needs the xacro argument `{missing[1]}`. Give it with {_HOW.format(missing[1])}."
        )
    declared = [each.get("name", "") for each in root.iter("xacro:arg")]
    if not (declared or given):
        return InputError(f"{path}: xacro failed: {cause}. Fix the file.")
    # A default may be a placeholder that makes no model, as Universal Robots' `ur_type` is.
    names = ", ".join(list(dict.fromkeys([*given, *declared]))[:12])
    return InputError(
        f"{path}: xacro failed: {cause}. Check its arguments ({names}). Give one with {_HOW.format('NAME')}."
    )


def expand_xacro(path: Path, root: Element, given: Mapping[str, str]) -> Element:
    xacro, substitutions = library("xacro", "import"), library("xacro.substitution_args", "import")
    absent, arguments = dict[str, Path](), _Arguments(given)

    def find(package: str) -> str:
        folder = find_package(package, path) or Path(f"/{package} (not found)")
        if not is_package(folder, package):
            # It matters only if a file of it is read. A plugin's settings, for one, are not.
            absent[package] = folder
        return str(folder)

    root.attrib.setdefault("xmlns:xacro", "http://www.ros.org/wiki/xacro")
    # xacro knows only installed packages, and people also work from a source folder.
    installed_only, substitutions._eval_find = substitutions._eval_find, find
    try:
        xacro.init_stacks(str(path))
        document = xacro.parse(to_text(root))
        xacro.process_doc(document, mappings=arguments)
    except Exception as error:
        for package in (each for each in reversed(absent) if f"{absent[each]}/" in str(error)):
            raise InputError(
                f"{path} needs the package `{package}`. Source its workspace, or clone it beside this one."
            ) from error
        raise _failure(path, root, error, given) from error
    finally:
        substitutions._eval_find = installed_only
    for name in sorted(given.keys() - arguments.asked):
        raise InputError(f"{path} has no xacro argument `{name}`. {suggest(name, sorted(arguments.asked))}")
    return parse_xml(document.toxml(), path)
