"""Has MuJoCo compile an MJCF file. Meshes that only show are not read, so they may be missing."""

import copy
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.extras import library
from sim2real_ros.files.xml_tree import Element, to_text
from sim2real_ros.model.frames import written
from sim2real_ros.model.mjcf.source import Source
from sim2real_ros.model.mjcf.tree import Tree
from sim2real_ros.model.notices import warn_once

_TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])


class Compiled(NamedTuple):
    tree: Tree
    # The geoms whose meshes were not found.
    absent: set[int]
    # All that was read, or looked for.
    files: list[Path]
    sensors: list[Element]


def _compile(source: Source, real: Collection[str], size: float = 0.01) -> tuple[Any, list[str]]:
    """The model, and the mesh of each geom. A tetrahedron stands in for every mesh that is not `real`."""
    mujoco, root = library("mujoco", "mujoco"), copy.deepcopy(source.root)
    for mesh in root.findall("asset/mesh[@file]"):
        if (name := mesh.get("name", "")) not in real:
            mesh.attrib = {"name": name, "vertex": written(size * _TETRAHEDRON.ravel()), "scale": "1 1 1"}
    # It would write a log file into the working directory.
    mujoco.set_mju_user_warning(lambda text: None)
    try:
        spec = mujoco.MjSpec.from_string(to_text(root))
        for index, geom in enumerate(spec.geoms):
            geom.name = geom.name or f"geom {index}"
        meshes = {geom.name: geom.meshname for geom in spec.geoms}
        with warnings.catch_warnings(action="ignore"):
            model = spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        # Its line numbers are those of the text that it was given.
        cause = " ".join(str(error).split(", line ")[0].removeprefix("Error: ").split())[:300]
        raise InputError(f"{source.path}: MuJoCo cannot read it ({cause}). Fix the model.") from error
    return model, [meshes.get(model.geom(index).name, "") for index in range(model.ngeom)]


def compile_mjcf(path: Path) -> Compiled:
    source = Source(path)
    (model, meshes), (larger, _) = _compile(source, ()), _compile(source, (), 0.02)
    tree = Tree(model, path)
    weighed = (model.body_inertia != larger.body_inertia).any(axis=1)
    used = [(geom, meshes[geom]) for body in tree.bodies for geom in tree.geoms_of(body)]
    used = [(geom, mesh) for geom, mesh in used if mesh in source.meshes]
    needed = {mesh for geom, mesh in used if geom in tree.frictions or weighed[model.geom_bodyid[geom]]}
    missing = {mesh for mesh in needed if not source.meshes[mesh].is_file()}
    if needed - missing:
        tree = Tree(_compile(source, needed - missing)[0], path)
    if missing:
        larger = _compile(source, needed - missing, 0.02)[0]
        weighed = (tree.model.body_inertia != larger.body_inertia).any(axis=1)
    for geom, mesh in used:
        if mesh in missing and weighed[body := model.geom_bodyid[geom]]:
            problem = f"the mass of `{tree.name(body)}` comes from {source.meshes[mesh]}, which was not found"
            raise InputError(f"{path}: {problem}. Copy the meshes too, or give the body an <inertial>.")
    absent = {geom: source.meshes[mesh].name for geom, mesh in used if mesh in missing}
    dropped = tuple(name for geom, name in absent.items() if geom in tree.frictions)
    warn_once(path, "these collision meshes were not found, and are dropped", dropped)
    files = [*source.files, *(source.meshes[mesh] for mesh in sorted(needed))]
    return Compiled(tree, set(absent), files, source.sensors)
