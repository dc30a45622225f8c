"""sim2real import"""

import argparse
import shlex
import tempfile
from pathlib import Path

from sim2real_ros.cli.schema import schema_text
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import UNANSWERED
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.importing.importer import Imported, import_policy
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", type=Path, required=True, metavar="FILE", help="ONNX or TorchScript")
    parser.add_argument(
        "--config",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="its deploy config; rl_sar has two",
    )
    parser.add_argument("--model", type=Path, required=True, metavar="URDF", help="URDF, xacro or SDF")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets robot.yaml and policy.yaml"
    )
    parser.add_argument("--force", action="store_true", help="replace files there that differ")


def _refuse_misfit(imported: Imported, sources: str) -> None:
    """Loaded from a scratch folder, so that a policy and a config that do not match leave nothing behind."""
    with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
        for name, content in imported.files.items():
            Path(folder, name).write_bytes(content)
        try:
            load_policy(Path(folder, "policy.yaml"), load_robot(Path(folder, "robot.yaml")))
        except InputError as error:
            cause = str(error).replace(f"{folder}/", "")
            raise InputError(f"{sources} do not fit together. In what they would give, {cause}") from error


def run(arguments: argparse.Namespace) -> int:
    out = arguments.out
    imported = import_policy(arguments.policy, arguments.config, arguments.model, out)
    questions = [
        (name, note) for name, notes in imported.notes.items() for note in notes if note.value == UNANSWERED
    ]
    if not questions:
        _refuse_misfit(imported, ", ".join(map(str, (arguments.policy, *arguments.config, arguments.model))))
    for name, content in imported.files.items():
        if (out / name).is_file() and (out / name).read_bytes() != content and not arguments.force:
            raise InputError(
                f"{out / name} exists and differs. Choose another --out, or replace it with --force."
            )
    schemas = {f"{kind}.schema.json": schema_text(kind).encode() for kind in ("robot", "policy")}
    for name, content in (schemas | imported.files).items():
        write_atomically(out / name, content)
    print(f"Read as {imported.origin}. Wrote robot.yaml, policy.yaml and policy.onnx to {out}.")
    if imported.conversion_error is not None:
        print(f"The ONNX model is within {imported.conversion_error:.1e} of the TorchScript original.")
    assumptions = sum(
        note.comment.startswith("Assumed") for notes in imported.notes.values() for note in notes
    )
    print(f"{assumptions} comments start with `Assumed`: read them.")
    if questions:
        print(f"{len(questions)} values are {UNANSWERED}, and nothing runs until you replace them:")
        print(
            "\n".join(
                f"  {name}: {note.comment.removeprefix('Needs an answer: ')}" for name, note in questions
            )
        )
    print(
        "Next:",
        shlex.join(["sim2real", "check", "--robot", f"{out}/robot.yaml", "--policy", f"{out}/policy.yaml"]),
    )
    return 0
