"""All that an earlier release offered still works. interface.py says how to add a release."""

import ast
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from compatibility.interface import HAS_LAUNCH, LAUNCHING, SEPARATOR, arguments, parser_for, verbs_of
from sim2real_ros import __version__
from sim2real_ros.api import TermContext
from sim2real_ros.release.fleet import options
from sim2real_ros.robot.description import load_robot
from sim2real_ros.stages import request

HERE = Path(__file__).parent
RELEASES = {path.stem: json.loads(path.read_bytes()) for path in HERE.glob("releases/*.json")}
# The numbers of values that each `nargs` of argparse accepts, as far as they differ.
COUNTS = {"?": {0, 1}, "*": {0, 1, 2, 3}, "+": {1, 2, 3}}
WIDER_TYPES = {"integer": {"number", "double"}}


def changes(old, new):
    """How a use that was right for `old` could fail with `new`."""
    if new.get("required") and not old.get("required"):
        yield "is now required"
    if "choices" in new and (lost := [e for e in old.get("choices", ["any"]) if e not in new["choices"]]):
        yield f"no longer takes {lost}"
    for kind in old.get("types", ()):
        if not {kind, "any", *WIDER_TYPES.get(kind, ())} & set(new["types"]):
            yield f"no longer takes the type {kind}"
    before, after = (COUNTS.get(each.get("values"), {each.get("values")}) for each in (old, new))
    if not before <= after:
        yield f"takes {new['values']} values, not {old['values']}"
    if excluded := set(new.get("excludes", ())) - set(old.get("excludes", ())):
        yield f"now excludes {sorted(excluded)}"
    for fact in ("repeats", "position", "default", "value", "exception"):
        if fact in old and new.get(fact) != old[fact]:
            yield f"has the {fact} {new.get(fact)}, not {old[fact]}"


def breaks(released, present):
    found = [f"{name} is gone" for name in released if name not in present]
    for name, facts in present.items():
        if name in released:
            # It is no break to exclude a flag that the release did not have.
            parent = name.rpartition(SEPARATOR)[0]
            known = [each for each in facts.get("excludes", ()) if f"{parent}{SEPARATOR}{each}" in released]
            found += [f"{name} {each}" for each in changes(released[name], facts | {"excludes": known})]
        elif facts.get("required") and name.rpartition(SEPARATOR)[0] in released:
            found.append(f"{name} is new, and required")
    return found


def launch_items_from_the_source():
    """With no launch_ros, the launch files cannot be imported. These tables are where their arguments are."""
    for stage in ("sim", "hil", "shadow", "canary"):
        for name in request.OPTIONS:
            yield f"launch > {stage}.launch.py > {name}", {"required": name in request.REQUIRED}
    for name in (*options.COORDINATOR_OPTIONS, "namespace"):
        yield f"launch > rollout.launch.py > {name}", {"required": name in options.REQUIRED}
    for function in ast.parse(Path(find_spec(LAUNCHING).origin).read_bytes()).body:
        if getattr(function, "name", "") == "stage_description":
            yield (path := f"python > {LAUNCHING} > {function.name}"), {}
            required = len(function.args.args) - len(function.args.defaults)
            for position, each in enumerate(function.args.args):
                yield f"{path} > ({each.arg})", {"required": position < required, "position": position}


@pytest.fixture(scope="module")
def present():
    """From a process of its own, as the nodes set signal handlers."""
    command = [sys.executable, HERE / "interface.py", HERE.parents[1]]
    items = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return items if HAS_LAUNCH else items | dict(launch_items_from_the_source())


@pytest.mark.parametrize("release", RELEASES)
def test_nothing_that_was_released_is_gone_or_stricter(present, release):
    found = breaks(RELEASES[release], present)
    assert not found, "\n".join(found)


def test_a_flag_that_is_taken_out_of_the_parser_is_missed(present):
    parser = verbs_of(parser_for("verify"))["verify"]
    parser._remove_action(parser._option_string_actions["--json"])
    others = {name: facts for name, facts in present.items() if not name.startswith("command > verify")}
    verify = {SEPARATOR.join(path): facts for path, facts in arguments(("command", "verify"), parser)}
    assert breaks(present, others | verify) == ["command > verify > --json is gone"]


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("command > verify > --stage", {"choices": ["sim"]}, "no longer takes ['canary'"),
        ("command > verify > --json", {"required": True}, "is now required"),
        ("command > verify > --site", {"required": True}, "is new, and required"),
        ("command > promote > argument 2", {"values": 1}, "takes 1 values, not +"),
        ("console_scripts > fleet_agent > rearm", {"types": ["string"]}, "no longer takes the type bool"),
        ("file > trust > keys > [] > team", {"required": True}, "is new, and required"),
        ("python > sim2real_ros.api > TermReader > (read)", {"position": 3}, "has the position 3, not 2"),
    ],
)
def test_a_stricter_interface_is_noticed(name, change, complaint):
    released = RELEASES["4ead846"]
    (found,) = breaks(released, released | {name: released.get(name, {}) | change})
    assert found.startswith(f"{name} {complaint}")


def test_a_term_finds_the_documented_parts_of_its_context():
    spec, robot = (TermContext.__annotations__[name] for name in ("spec", "robot"))
    balancer = load_robot("balancer")
    assert spec(term="mine", params={"length": 0.5}).params == {"length": 0.5}
    assert (isinstance(balancer, robot), len(balancer.joints)) == (True, 2)


def test_the_command_runs_as_a_module():
    command = [sys.executable, "-P", "-m", "sim2real_ros.cli.main", "--version"]
    assert subprocess.check_output(command, text=True) == f"sim2real_ros {__version__}\n"
