"""Imports a trained policy into a folder, with a robot file and a contract."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.importing.importer import Imported, import_policy
from sim2real_ros.importing.request import ImportRequest
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot


def _check_that_it_loads(imported: Imported, sources: str) -> None:
    """Uses a temporary folder, so that a policy and a config that do not match leave no files behind."""
    with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
        for name, content in imported.files.items():
            Path(folder, name).write_bytes(content)
        try:
            load_policy(Path(folder, "policy.yaml"), load_robot(Path(folder, "robot.yaml")))
        except InputError as error:
            cause = str(error).replace(f"{folder}/", "")
            raise InputError(f"{sources} do not fit together. In the imported files, {cause}") from error


def import_into(request: ImportRequest, schemas: Mapping[str, str]) -> Imported:
    """`schemas` has the JSON Schema of `robot` and of `policy`, which the files name for editors."""
    imported, out = import_policy(request), request.out
    if not imported.questions:
        _check_that_it_loads(imported, ", ".join(map(str, (request.policy, *request.config, request.model))))
    for name, content in imported.files.items():
        if (out / name).is_file() and (out / name).read_bytes() != content and not request.force:
            raise InputError(f"{out / name} exists and differs. Choose another --out, or add --force.")
    for kind, text in schemas.items():
        write_atomically(out / f"{kind}.schema.json", text)
    for name, content in imported.files.items():
        write_atomically(out / name, content)
    return imported
