"""Changes to a trust file that keep its comments."""

import json
from pathlib import Path
from typing import Any

from sim2real_ros.files import yaml_edit
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.release.trust import Trust


def begin(path: Path, site: str, comment: str = "", /, **settings: Any) -> None:
    values = {"format": 1, "site": site, "accept_emulated_hil": False} | settings
    lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    write_atomically(path, comment + "".join(lines))


def add(path: Path, key: str, item: Any) -> None:
    yaml_edit.edit(path, lambda text: yaml_edit.with_item(text, key, item), Trust)


def require(path: Path, name: str, digest: str, file: str) -> None:
    before = next((each.sha256 for each in Trust(path).settings.required_suites if each.name == name), None)
    if before:
        yaml_edit.edit(path, lambda text: text.replace(before, digest), Trust)
    else:
        add(path, "required_suites", {"name": name, "sha256": digest, "file": file})
