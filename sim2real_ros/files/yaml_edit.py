"""Changes a user's YAML file with ruamel.yaml, which keeps its comments."""

import copy
import fcntl
import io
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, SequenceNode
from ruamel.yaml.serializer import Serializer
from yaml import safe_dump

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.files.yaml_tree import read_yaml_text

# ruamel.yaml drops the comments above a `---` line, so they are put back.
_HEADER = re.compile(r"(?:[ \t]*(?:#.*)?\n)*---[ \t]*\n|")


class _KeepAnchors(Serializer):
    def generate_anchor(self, node: Node) -> str:
        return str(node.anchor)


def _parse(text: str) -> Node:
    """Nodes keep each value as it was typed. Loading would turn a hash such as 12e345 into a number."""
    node: Node = YAML().compose(_HEADER.sub("", text, count=1))
    return node


def _dump(root: Node, original: str) -> str:
    dash = re.search(r"^( *)- ", original, re.MULTILINE)
    offset = len(dash[1]) if dash else 2
    yaml, stream = YAML(), io.StringIO()
    yaml.Serializer, yaml.width = _KeepAnchors, 2**20
    yaml.indent(mapping=2, sequence=offset + 2, offset=offset)
    yaml.serialize(root, stream)
    text = _HEADER.findall(original)[0] + stream.getvalue()
    # It also drops some inside `[ ]`. They go to the end, as a refusal could hold up a revocation.
    return text + "".join(f"{e}\n" for e in re.findall(r"(?<!\S)#.*\S", original) if e not in text)


def _get(mapping: Node, key: str) -> Node | None:
    return next((value for name, value in mapping.value if name.value == key), None)


def _move_comments_below(old: Node, new: Node) -> None:
    """ruamel.yaml ties the comments below a list to its last value, but they describe the next key."""
    while isinstance(old, CollectionNode) and not old.flow_style:
        old = old.value[-1][1] if isinstance(old, MappingNode) else old.value[-1]
    if old.comment and (comment := old.comment[0]):
        same_line, _, below = comment.value.partition("\n")
        new.comment = [copy.copy(comment), None]
        comment.value, new.comment[0].value = f"{same_line}\n", f"\n{below}"


def with_item(text: str, key: str, item: object) -> str:
    """Appends `item` to the list under the top-level `key`."""
    root = _parse(text)
    name = json.dumps(key) if text.startswith("{") else key
    addition = _parse(f"{name}:\n- {json.dumps(item, ensure_ascii=False)}\n")
    if (items := _get(root, key)) is None:
        root.value += addition.value
    else:
        items.value += addition.value[0][1].value
        if isinstance(items, CollectionNode) and not items.flow_style:
            _move_comments_below(*items.value[-2:])
    return _dump(root, text)


def with_value(text: str, key: str, where: tuple[str, str], name: str, number: float) -> str:
    """In the list under `key`, finds the item with the key and value `where`, and sets its `name` if any."""
    root = _parse(text)
    for item in items.value if (items := _get(root, key)) else ():
        if (found := _get(item, where[0])) and found.value == where[1] and (old := _get(item, name)):
            new = _parse(f"{number:g}")
            old.value, old.tag = new.value, new.tag
            return _dump(root, text)
    return text


def _fresh(value: Any) -> Node:
    # The second item keeps the outer list in block style, where fewer scalars need quotes.
    text = safe_dump([value, []], default_flow_style=None, sort_keys=False, width=2**20)
    return _parse(text).value[0]


def _unshared(node: Node) -> Node:
    result = copy.copy(node)
    result.anchor = None
    if isinstance(node, MappingNode):
        result.value = [(_unshared(key), _unshared(value)) for key, value in node.value]
    elif isinstance(node, SequenceNode):
        result.value = list(map(_unshared, node.value))
    return result


def _changed(node: Node, old: Any, new: Any) -> Node:
    if old == new:
        return node
    # An alias elsewhere keeps the old value.
    result = node = _unshared(node) if node.anchor else node
    if isinstance(node, MappingNode) and isinstance(new, dict) and old.keys() == new.keys():
        result.value = [(key, _changed(e, old.get(key.value), new.get(key.value))) for key, e in node.value]
        added = (key for key in new if old[key] != new[key] and _get(node, key) is None)
        result.value += [(_fresh(key), _fresh(_differences(old[key], new[key]))) for key in added]
    elif isinstance(node, SequenceNode) and isinstance(new, list) and len(old) == len(new):
        # An item that only moved takes its comments along.
        moved = all(old.count(each) == 1 == new.count(each) for each in new)
        pairs = zip(node.value, old, new, strict=True)
        result.value = [node.value[old.index(e)] if moved else _changed(n, was, e) for n, was, e in pairs]
    else:
        result = _fresh(new)
        _move_comments_below(node, result)
    return result


def _differences(old: Any, new: Any) -> Any:
    """Of a section that the file leaves at its defaults."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return {key: _differences(old[key], value) for key, value in new.items() if value != old[key]}
    return new


def with_changes(text: str, old: Any, new: Any) -> str:
    """`old` is what the text says, with every default filled in. The result says `new`."""
    return _dump(_changed(_parse(text), old, new), text)


def edit(path: Path, change: Callable[[str], str], check: Callable[[Path], object]) -> None:
    """Calls `check` on the file, and again on the changed copy before that replaces the file."""
    path = path.resolve()
    check(path)
    folder, draft = os.open(path.parent, os.O_RDONLY), path.with_name(f".{path.name}.draft")
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        write_atomically(draft, change(read_yaml_text(path)))
        draft.chmod(path.stat().st_mode)
        check(draft)
        draft.replace(path)
        os.fsync(folder)
    except (InputError, YAMLError) as error:
        raise InputError(f"{path} is unchanged: {str(error).replace(str(draft), 'the change')}") from error
    finally:
        draft.unlink(missing_ok=True)
        os.close(folder)
