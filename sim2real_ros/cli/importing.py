"""sim2real import"""

import argparse
import shlex
from functools import partial
from pathlib import Path

from sim2real_ros.cli.schema import schema_text
from sim2real_ros.files.schema import UNANSWERED
from sim2real_ros.workflows.import_policy import import_into


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = partial(parser.add_argument, type=Path)
    add("--policy", required=True, metavar="FILE", help="the trained model, as ONNX or TorchScript")
    add("--config", action="append", default=[], metavar="FILE", help="its deploy config; rl_sar has two")
    add("--model", required=True, metavar="URDF", help="the robot's URDF, xacro or SDF")
    add("--out", required=True, metavar="DIR", help="gets robot.yaml and policy.yaml")
    parser.add_argument("--force", action="store_true", help="replace files in --out that differ")


def run(arguments: argparse.Namespace) -> int:
    out, schemas = arguments.out, {kind: schema_text(kind) for kind in ("robot", "policy")}
    imported = import_into(out, arguments.policy, arguments.config, arguments.model, schemas, arguments.force)
    print(f"Read as {imported.origin}. Wrote robot.yaml, policy.yaml and policy.onnx to {out}.")
    if imported.conversion_error is not None:
        print(f"The ONNX model is within {imported.conversion_error:.1e} of the TorchScript original.")
    print(f"{imported.assumptions} comments start with `Assumed`: read them.")
    if imported.questions:
        print(f"{len(imported.questions)} values are {UNANSWERED}, and nothing runs until you replace them:")
        print(*(f"  {question}" for question in imported.questions), sep="\n")
    check = ["sim2real", "check", "--robot", f"{out}/robot.yaml", "--policy", f"{out}/policy.yaml"]
    print("Next:", shlex.join(check))
    return 0
