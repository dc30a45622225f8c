"""sim2real schema KIND"""

import argparse

from sim2real_ros.workflows.project.schemas import KINDS, RECORDS, schema_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=[*KINDS, *RECORDS])


def run(arguments: argparse.Namespace) -> int:
    print(schema_text(arguments.kind), end="")
    return 0
