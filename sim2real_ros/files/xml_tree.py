"""Reads XML within size and nesting limits."""

import re
from pathlib import Path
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

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise InputError(
                f"{source}:{parser.CurrentLineNumber}: nested over {MAX_DEPTH} levels deep. Flatten it."
            )
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(
            f"{source}:{parser.CurrentLineNumber}: the entity `{name}` is not allowed. Write it out."
        )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        # The text is decoded already, and the declaration may name another encoding or come late.
        parser.Parse(re.sub(r"<\?xml\s.*?\?>", "", text, count=1), True)
    except expat.ExpatError as error:
        problem = expat.ErrorString(error.code)
        raise InputError(
            f"{source}:{error.lineno}: not valid XML: {problem}. Is it cut off or mistyped?"
        ) from error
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
