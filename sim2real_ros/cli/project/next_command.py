"""The command to run after each verb. It goes to stderr, so that programs read the same output as ever.

A word in capitals is for the user to fill in.
"""

import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from sim2real_ros.cli.project.defaults import FILES
from sim2real_ros.workflows.project import layout

Words = Sequence[str | Path]


def shown(word: str | Path) -> str:
    """A path inside the current folder is given from there."""
    is_inside = Path(word).is_absolute() and Path(word).is_relative_to(Path.cwd())
    text = os.path.relpath(word) if is_inside else str(word)
    return f"./{text}" if is_inside and text.startswith("-") else text


def _short(words: Words) -> Iterator[str]:
    """Without the flags that the verb finds in this folder by itself."""
    texts = [
        shown(Path(each) if each.removeprefix("./") in FILES.values() else each) for each in map(str, words)
    ]
    optional = {"run": ("trust",), "keygen": ("trust",), "incidents": FILES, "init": FILES, "limits": FILES}
    found = {(f"--{name}", file) for name, file in FILES.items() if name not in optional.get(texts[0], ())}
    while texts:
        if tuple(texts[:2]) in found and Path(texts[1]).is_file():
            del texts[:2]
        else:
            yield texts.pop(0)


def _possible(words: Words) -> Words:
    """A command that needs a project, where there is none, gives way to the one that makes it."""
    given = dict(pairwise(map(str, words)))
    lacks_trust = words[0] == "release" and "--trust" not in given and not Path(layout.TRUST).is_file()
    lacks_suite = (
        words[0] == "eval" and given.get("--suite") == layout.SUITE and not Path(layout.SUITE).is_file()
    )
    if not (lacks_trust or lacks_suite):
        return words
    pair = [word for flag in ("--robot", "--policy") if flag in given for word in (flag, given[flag])]
    return ["init", "." if Path(layout.ROBOT).is_file() else "my_project", *pair]


def print_next(*commands: Words, before: str = "") -> None:
    sys.stdout.flush()
    for index, words in enumerate(commands):
        label = "      " if index else "Next: "
        print(
            f"{label}{before}sim2real {shlex.join(_short(words if before else _possible(words)))}",
            file=sys.stderr,
        )


def _given(it: Namespace, *names: str) -> list[str | Path]:
    return [word for name in names if (value := getattr(it, name, None)) for word in (f"--{name}", value)]


def _pair(it: Namespace) -> list[str | Path]:
    return _given(it, "robot", "policy")


def _release(it: Namespace, policy: str | Path | None = None) -> Words:
    chosen = ["--policy", policy] if policy else _given(it, "policy")
    return ["release", *_given(it, "robot"), *chosen, *_given(it, "trust")]


def _after_check(it: Namespace, passed: bool) -> Words:
    return ["run", "sim", *_pair(it), "--out", "out/sim"] if passed else ["check", *_pair(it), "--fix"]


def _evaluate(it: Namespace) -> Words:
    return [
        "eval",
        *_given(it, "robot"),
        "--suite",
        getattr(it, "suite", None) or layout.SUITE,
        "--out",
        "out/eval",
    ]


def _status(it: Namespace, _: bool) -> Words:
    return ["status", *_given(it, "namespace")]


def _releases(it: Namespace, _: bool) -> Words:
    return ["releases", *_given(it, "trust")]


# From its arguments, and whether it exited with 0. The other verbs print their own, or a file for a program.
_AFTER: dict[str, Callable[[Namespace, bool], Words]] = {
    "demo": lambda *_: ["init", "my_project", "--simulated"],
    "check": _after_check,
    "replay": lambda it, _: ["compare", "RUN", it.record],
    "sweep": lambda it, _: ["limits", *_pair(it)],
    "limits": lambda it, _: _release(it),
    "merge": lambda it, _: ["promote", "BUNDLE", it.out, "--key", "KEY", "--trust", layout.TRUST],
    "emulate": lambda it, _: ["run", "hil", *_pair(it), "--device", "URL", "--out", "out/hil"],
    "doctor": lambda it, passed: (
        ["run", it.stage, *_pair(it), *_given(it, "namespace")] if passed else it.words
    ),
    "monitor": lambda it, _: ["doctor", *_given(it, "namespace")],
    "calibrate": lambda it, _: _release(it),
    "status": lambda it, _: ["console", *_given(it, "namespace")],
    "arm": _status,
    "stop": _status,
    "rollback": _status,
    "episode": _status,
    "warnings": lambda it, _: ["check", *_given(it, "robot"), *_given(it, "policy")],
    "dataset": lambda it, _: [
        "run",
        "shadow",
        *_given(it, "robot"),
        *_given(it, "policy"),
        "--bag",
        it.out,
        "--out",
        "out/shadow",
    ],
    "record": lambda *_: ["incidents", "FOLDER"],
    "bundle": lambda it, _: _release(it, it.out),
    "promote": lambda it, _: _release(it, it.bundle),
    "approve": lambda it, _: _release(it, it.bundle),
    "verify": lambda it, _: _release(it, it.file),
    "rollout": lambda it, _: ["console"] if it.action == "status" else ["rollout", *_status(it, True)],
    "export": lambda it, _: ["receive", it.out, "--trust", "ITS_TRUST_FILE", "--out", it.file.name],
    "receive": lambda it, _: _release(it, it.out),
    "history": lambda it, _: ["releases", "--trust", it.ledger.with_name(layout.TRUST)],
    "keygen": _releases,
    "require": lambda it, _: _release(it),
    "revoke": _releases,
    "incidents": lambda it, _: _evaluate(it),
    "identify": lambda it, _: _evaluate(it),
    "world": lambda it, _: [*_evaluate(it), "--world", it.out],
    "drift": lambda it, passed: _evaluate(it) if passed else ["identify", *_given(it, "robot"), "--help"],
}


def print_after(arguments: Namespace, status: int) -> None:
    if arguments.verb == "init":
        folder = shown(arguments.folder)
        print_next(["release"], before="" if folder == "." else f"cd {shlex.quote(folder)} && ")
    elif arguments.verb in _AFTER and not getattr(arguments, "json", False):
        print_next(_AFTER[arguments.verb](arguments, status == 0))
