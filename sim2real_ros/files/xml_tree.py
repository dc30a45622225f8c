"""Reads XML within size and nesting limits."""

import re
from pathlib import Path
from typing import NoReturn
from xml.etree import ElementTree
from xml.parsers import expat

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64

Element = ElementTree.Element


def parse_xml(text: str, source: Path) -> Element:
    """Prefixes stay part of a name, since SDF files use `gz:` without declaring it."""
    builder = ElementTree.TreeBuilder()
    parser = expat.ParserCreate()
    depth = 0

    def refuse(problem: str) -> NoReturn:
        raise InputError(f"{source}:{parser.CurrentLineNumber}: {problem}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            refuse(f"nested over {MAX_DEPTH} levels deep. Flatten it.")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = lambda name, *_: refuse(f"the entity `{name}` is not allowed. Write it out.")
    try:
        # The text is decoded already, and the declaration may name another encoding or come late.
        parser.Parse(re.sub(r"<\?xml\s.*?\?>", "", text, count=1), True)
    except expat.ExpatError as error:
        problem = f"not valid XML: {expat.ErrorString(error.code)}. Is it cut off or mistyped?"
        raise InputError(f"{source}:{error.lineno}: {problem}") from error
    return builder.close()


def read_xml(path: Path) -> Element:
    return parse_xml(read_text(path, MAX_BYTES), path)


def child(parent: Element, path: str) -> Element:
    """The element at `a/b/c`, made if it is missing."""
    for tag in path.split("/"):
        found = parent.find(tag)
        parent = ElementTree.SubElement(parent, tag) if found is None else found
    return parent


def remove_all(root: Element, *tags: str) -> None:
    for parent in list(root.iter()):
        parent[:] = [element for element in parent if element.tag not in tags]


def to_text(root: Element) -> str:
    return ElementTree.tostring(root, encoding="unicode")
