"""An MJCF file with its includes in place, and without what only a viewer or a sensor needs."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import SubElement

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text
from sim2real_ros.files.xml_tree import MAX_BYTES, Element, parse_xml, remove_all
from sim2real_ros.model.notices import warn_once

MAX_FILES, MAX_ELEMENTS = 256, 100_000
_NOT_PHYSICS = ("visual", "statistic", "size", "custom", "sensor", "light", "camera", "texture", "material")
# The folder of the file that an element came from.
_FOLDER = "sim2real_folder"
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_STARTS_AS_MJCF = re.compile(r"\s*(<\?xml[^>]*>\s*)?<mujoco")
_SENSORS_ONLY = re.compile("sensor", re.IGNORECASE)
_FLOOR = re.compile("floor|ground|terrain|plane", re.IGNORECASE)


def read_model_xml(path: Path) -> Element:
    """MuJoCo lets `--` in a comment pass, and anything after the end, so published MJCF files have both."""
    text = read_text(path, MAX_BYTES)
    bare = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    if _STARTS_AS_MJCF.match(bare):
        text = "".join(bare.partition("</mujoco>")[:2])
    return parse_xml(text, path)


def _expanded_size(element: Element) -> int:
    count = element.get("count", "").strip() if element.tag == "replicate" else ""
    copies = int(count[:18]) if count.isascii() and count.isdigit() else 1
    return 1 + copies * sum(map(_expanded_size, element))


class Source:
    def __init__(self, path: Path) -> None:
        self.path, self.files = path, [path.resolve()]
        self.root = read_model_xml(path)
        self._include(self.root, path)
        for tag in ("flexcomp", "flex", "composite"):
            if self.root.find(f".//{tag}") is not None:
                raise InputError(f"{path} has a <{tag}>, and soft bodies cannot be simulated. Remove it.")
        if _expanded_size(self.root) > MAX_ELEMENTS:
            raise InputError(f"{path} makes over {MAX_ELEMENTS} elements. Give the robot's file alone.")
        self._attach_models()
        self.sensors = self.root.findall("sensor/*[@name]")
        remove_all(self.root, *_NOT_PHYSICS, "skin", "exclude")
        self.meshes = dict(self._find_meshes())
        for element in self.root.iter():
            element.attrib.pop("material", None)
            element.attrib.pop(_FOLDER, None)
        self._flatten_terrain()
        self._complete_pairs()
        # The last one counts. Every body and every geom must keep its name.
        SubElement(self.root, "compiler", fusestatic="false", discardvisual="false", strippath="false")

    def _include(self, parent: Element, owner: Path) -> None:
        children: list[Element] = []
        for element in parent:
            if element.tag != "include":
                if "file" in element.attrib:
                    element.set(_FOLDER, str(owner.absolute().parent))
                self._include(element, owner)
                children.append(element)
            elif file := self._included(element.get("file", ""), owner):
                self._include(inside := read_model_xml(file), file)
                children += inside
        parent[:] = children

    def _included(self, name: str, owner: Path) -> Path | None:
        file = next((e for e in (self.path.parent / name, owner.parent / name) if e.is_file()), None)
        if file is None and _SENSORS_ONLY.search(Path(name).name):
            warn_once(self.path, "these includes were not found, and are taken to hold only sensors", (name,))
            return None
        if file is None:
            raise InputError(
                f"{owner} includes `{name}`, which was not found. Copy the model's whole folder."
            )
        if file.resolve() in self.files:
            raise InputError(f"{owner} includes `{name}` a second time. Include each file once.")
        if len(self.files) == MAX_FILES:
            raise InputError(f"{self.path} includes over {MAX_FILES} files. Join some of them.")
        self.files.append(file.resolve())
        return file

    def _setting(self, *keys: str) -> str:
        given = (each.get(key) for each in reversed(self.root.findall("compiler")) for key in keys)
        return next(filter(None, given), "")

    def _locate(self, element: Element, folder: str) -> Path:
        """Where MuJoCo looks first, if it is nowhere."""
        name = element.get("file", "").replace("\\", "/")
        name = Path(name).name if self._setting("strippath") == "true" else name
        own = Path(element.get(_FOLDER, ""))
        places = [self.path.absolute().parent / folder / name, own / name, own / folder / name]
        return next((each for each in places if each.is_file()), places[0])

    def _attach_models(self) -> None:
        """MuJoCo reads the models that are attached by itself."""
        for element in self.root.findall("asset/model"):
            element.set("file", str(file := self._locate(element, "")))
            self.files.append(file)

    def _find_meshes(self) -> Iterator[tuple[str, Path]]:
        for mesh in self.root.findall("asset/mesh[@file]"):
            file = self._locate(mesh, self._setting("meshdir", "assetdir"))
            mesh.attrib |= {"name": mesh.get("name") or file.stem, "file": str(file)}
            yield mesh.get("name", ""), file

    def _flatten_terrain(self) -> None:
        """The scene's ground only tells which geoms touch it, and with how much friction."""
        for asset in self.root.findall("asset"):
            asset[:] = [each for each in asset if each.tag != "hfield"]
        for geom in self.root.iter("geom"):
            if geom.attrib.pop("hfield", None):
                geom.attrib |= {"type": "plane", "size": "0 0 1"}

    def _complete_pairs(self) -> None:
        """A robot's file may name the floor, or an object, of the scenes that include it."""
        if self.root.find(".//attach") is not None or self.root.find(".//replicate") is not None:
            return
        names = {geom.get("name") for geom in self.root.iter("geom")}
        for contact in self.root.findall("contact"):
            for pair in contact.findall("pair"):
                for name in {pair.get("geom1", ""), pair.get("geom2", "")} - names:
                    if _FLOOR.search(name):
                        SubElement(
                            SubElement(self.root, "worldbody"), "geom", name=name, type="plane", size="0 0 1"
                        )
                        names.add(name)
                    elif pair in list(contact):
                        contact.remove(pair)
