"""A flag that a verb needs may be left out where the current folder has the project's file for it.

An optional flag is never filled in, as that would change what an old command does.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sim2real_ros.workflows.project import layout

FILES = {"robot": layout.ROBOT, "policy": layout.POLICY, "suite": layout.SUITE, "trust": layout.TRUST}
_HAVE_RESULTS = ("run", "eval")


def _needed(parser: argparse.ArgumentParser, words: list[str]) -> Iterator[argparse.Action]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            chosen = action.choices.get(words[0]) if words else None
            yield from _needed(chosen, words[1:]) if chosen else ()
        elif action.required and action.option_strings:
            yield action


def _default(verb: str, name: str) -> str | None:
    # The `--policy` of `import` is a model.
    if name in FILES and verb != "import" and Path(FILES[name]).is_file():
        return FILES[name]
    return "out" if name == "out" and verb in _HAVE_RESULTS and Path(layout.ROBOT).is_file() else None


def parse_in_project(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    found = {e: text for e in _needed(parser, words) if (text := _default(words[0], e.dest))}
    for action, text in found.items():
        action.required, action.default, action.help = False, None, f"{action.help} (here: {text})"
    arguments, used = parser.parse_args(words), []
    for action, name in found.items():
        if getattr(arguments, action.dest) is None:
            text = f"out/{getattr(arguments, 'stage', arguments.verb)}" if action.dest == "out" else name
            value: Any = action.type(text) if callable(action.type) else text
            action(parser, arguments, value)
            used.append(f"{action.option_strings[0]} {text}")
    if used:
        print(f"sim2real: with {' '.join(used)}", file=sys.stderr)
    return arguments
