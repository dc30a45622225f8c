"""Prints all that a checkout offers to its users, as JSON with one item on each line.

To add a release, clone it to CHECKOUT. Then run this in a ROS 2 environment that has launch_ros:

    PYTHONPATH=CHECKOUT:$PYTHONPATH python interface.py CHECKOUT > releases/NAME.json

An item's name is a path, such as `command > run > --robot`. This program must work on old and new code
alike, so it goes in where users do: through `main`, setup.py and the launch files.
"""

import argparse
import contextlib
import importlib
import importlib.util
import inspect
import io
import json
import os
import runpy
import sys
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Protocol
from unittest import mock

from rclpy.node import Node

from sim2real_ros.cli.main import main

SEPARATOR = " > "
PUBLIC_MODULES = ("sim2real_ros.api", "sim2real_ros.envs", "sim2real_ros.pipeline", "sim2real_ros.testing")
LAUNCHING = "sim2real_ros.stages.launching"
HAS_LAUNCH = bool(importlib.util.find_spec("launch_ros"))


def parser_for(*words):
    """The parser that `main` builds for these words."""
    parse = mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True, side_effect=SystemExit)
    with parse as call, contextlib.suppress(SystemExit):
        main(words)
    return call.call_args.args[0]


def verbs_of(parser):
    return next((e.choices for e in parser._actions if isinstance(e, argparse._SubParsersAction)), {})


def arguments(path, parser):
    yield path, {}
    groups = {action: e for e in parser._mutually_exclusive_groups for action in e._group_actions}
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        facts = {"values": 1 if action.nargs is None else action.nargs, "required": action.required}
        # `run` shares its options with the launch files, and checks `lockstep|wall` after argparse.
        if action.choices or "|" in str(action.metavar):
            facts["choices"] = sorted(action.choices or action.metavar.split("|"))
        if isinstance(action, argparse._AppendAction):
            facts["repeats"] = True
        if group := groups.get(action):
            facts["excludes"] = [e.option_strings[0] for e in group._group_actions if e is not action]
        for name in action.option_strings or [f"argument {positionals.index(action) + 1}"]:
            yield (*path, name), facts


def commands():
    top = parser_for("--help")
    yield from arguments(("command",), top)
    for verb in verbs_of(top):
        parser = verbs_of(parser_for(verb))[verb]
        yield from arguments(("command", verb), parser)
        for name, inner in verbs_of(parser).items():
            yield from arguments(("command", verb, name), inner)


def node_parameters(executable):
    """Starts the node. It declares its parameters, refuses the negative rate, and ends."""
    found, destroy = {}, Node.destroy_node
    words = ["node", "--ros-args", "--disable-external-lib-logs", "-p", "rate:=-1.0"]

    def read_and_destroy(node):
        found.update(node.get_parameters_by_prefix(""))
        destroy(node)

    with (
        mock.patch.object(Node, "destroy_node", read_and_destroy),
        mock.patch.object(sys, "argv", words),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        executable()
    return found


def executables(checkout):
    with mock.patch("setuptools.setup") as setup:
        runpy.run_path(str(checkout / "setup.py"))
    for group, lines in setup.call_args.kwargs["entry_points"].items():
        for line in lines:
            entry = EntryPoint(*map(str.strip, line.split("=")), group)
            if importlib.util.find_spec(entry.module):
                yield (group, entry.name), {}
            if group == "console_scripts" and (executable := entry.load()) is not main:
                for name, parameter in node_parameters(executable).items():
                    yield (group, entry.name, name), {"types": [parameter.type_.name.lower()]}


def launch_files(checkout):
    for file in sorted(checkout.glob("launch/*.launch.py")):
        yield ("launch", file.name), {}
        if not HAS_LAUNCH:
            continue
        for each in runpy.run_path(str(file))["generate_launch_description"]().get_launch_arguments():
            yield ("launch", file.name, each.name), {"required": each.default_value is None}


def alternatives(schema, definitions):
    if "$ref" in schema:
        return alternatives(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return [found for each in schema["anyOf"] for found in alternatives(each, definitions)]
    return [schema]


def keys(path, schema, definitions, required=False, outer=()):
    options, facts = alternatives(schema, definitions), {"required": required}
    choices = [choice for each in options for choice in each.get("enum", ())]
    names = {str: "string", int: "integer", type(None): "null"}
    types = {each.get("type", "any") for each in options if "enum" not in each}
    facts["types"] = sorted(types | {names[type(choice)] for choice in choices})
    if choices and "string" not in types:
        facts["choices"] = sorted(choices, key=str)
    yield path, facts
    for option in (each for each in options if each not in outer):
        inner = option.get("properties", {}) | {"[]": option.get("items")}
        for name, value in (inner | {"*": option.get("additionalProperties")}).items():
            if isinstance(value, dict):
                needed = name in option.get("required", ())
                yield from keys((*path, name), value, definitions, needed, (*outer, option))


def file_keys():
    (kinds,) = (e.choices for e in verbs_of(parser_for("schema"))["schema"]._actions if e.choices)
    for kind in kinds:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            main(["schema", kind])
        schema = json.loads(printed.getvalue())
        yield from keys(("file", kind), schema, schema["$defs"])


def signature(path, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield (*path, "(*)" if each.kind == each.VAR_POSITIONAL else "(**)"), {}
            continue
        facts = {"required": each.default is each.empty}
        if each.kind != each.KEYWORD_ONLY:
            facts["position"] = position
        if isinstance(each.default, str | int):
            facts["default"] = each.default
        yield (*path, f"({each.name})"), facts


def public_class(path, kind):
    if issubclass(kind, Exception):
        yield path, {"exception": True}
    else:
        yield path, {}
        yield from () if Protocol in kind.__bases__ else signature(path, kind)
    ours = [base for base in kind.__mro__ if base.__module__.startswith("sim2real_ros")]
    for name in sorted({name for base in ours for name in vars(base) if not name.startswith("_")}):
        # Users write the methods of a protocol, so a new one would be missing from their classes.
        yield (*path, name), {"required": Protocol in kind.__bases__}
        if inspect.isroutine(member := getattr(kind, name)):
            yield from signature((*path, name), member)


def python_names():
    listed = [(module, name) for module in PUBLIC_MODULES for name in importlib.import_module(module).__all__]
    for module, name in listed + [(LAUNCHING, "stage_description")] * HAS_LAUNCH:
        path, value = ("python", module, name), getattr(importlib.import_module(module), name)
        if inspect.isclass(value):
            yield from public_class(path, value)
        elif callable(value):
            yield path, {}
            # A fixture's users call what it returns.
            yield from signature(path, inspect.unwrap(value)(Path()) if name == "sim2real_gate" else value)
        else:
            yield path, {"value": value}


def interface(checkout):
    parts = (commands(), executables(checkout), launch_files(checkout), file_keys(), python_names())
    return {SEPARATOR.join(path): facts for part in parts for path, facts in part}


if __name__ == "__main__":
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "OFF"
    if not HAS_LAUNCH:
        print("launch_ros is not installed, so the launch arguments are left out.", file=sys.stderr)
    items = interface(Path(sys.argv[1]).resolve())
    print("{", ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in items.items()), "}", sep="\n")
