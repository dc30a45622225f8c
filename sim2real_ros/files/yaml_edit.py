"""Adds to a user's YAML file, and leaves its comments and layout as they are."""

import fcntl
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import read_text, write_atomically
from sim2real_ros.files.yaml_tree import MAX_BYTES


def _end_of(node: yaml.Node) -> int:
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def with_item(text: str, key: str, item: Any) -> str:
    """`item` is appended to the list under the top-level `key`."""
    text, written = text.rstrip("\n") + "\n", json.dumps(item, ensure_ascii=False)
    root: Any = yaml.compose(text, yaml.SafeLoader)
    node = next((value for name, value in root.value if name.value == key), None)
    if node is None and root.flow_style:
        at = _end_of(root.value[-1][1])
        return f'{text[:at]}, "{key}": [{written}]{text[at:]}'
    if node is None:
        return f"{text}{key}:\n  - {written}\n"
    if node.flow_style:
        at = _end_of(node.value[-1]) if node.value else node.start_mark.index + 1
        return f"{text[:at]}{', ' * bool(node.value)}{written}{text[at:]}"
    at = text.index("\n", _end_of(node) - 1) + 1
    return f"{text[:at]}{' ' * node.start_mark.column}- {written}\n{text[at:]}"


def with_value(text: str, key: str, where: tuple[str, str], name: str, number: float) -> str:
    """In the list under `key`, the item that has the pair `where` gets a new `name`, if it has one."""
    root: Any = yaml.compose(text, yaml.SafeLoader)
    for item in next(value for each, value in root.value if each.value == key).value:
        pairs = {each.value: value for each, value in item.value}
        if pairs[where[0]].value == where[1] and name in pairs:
            return f"{text[: pairs[name].start_mark.index]}{number:g}{text[pairs[name].end_mark.index :]}"
    return text


def edit(path: Path, change: Callable[[str], str], check: Callable[[Path], object]) -> None:
    """`check` reads the file before, and the result before that replaces it."""
    path = path.resolve()
    check(path)
    folder, draft = os.open(path.parent, os.O_RDONLY), path.with_name(f".{path.name}.draft")
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        write_atomically(draft, change(read_text(path, MAX_BYTES)))
        draft.chmod(path.stat().st_mode)
        check(draft)
        draft.replace(path)
        os.fsync(folder)
    except InputError as error:
        raise InputError(f"{path} is unchanged: {str(error).replace(str(draft), 'the change')}") from error
    finally:
        draft.unlink(missing_ok=True)
        os.close(folder)
