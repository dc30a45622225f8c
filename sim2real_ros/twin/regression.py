"""A site's regression suite: reproduced incidents join it, and like ones are counted together."""

import json
import math
import os
from pathlib import Path
from typing import Any

import yaml

from sim2real_ros.evaluation.suite import GOLDEN, SuiteFile
from sim2real_ros.files import schema, yaml_edit
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.files.yaml_tree import plain, read_tree
from sim2real_ros.sim.world.world_contract import contract_path

_ALIKE = 0.25
# Differences below these are none.
_FLOORS = {"actuator_delay": 0.008, "payload": 0.2, "push": 0.3, "silence": 0.04}
_NOT_CAUSES = ("start_", "payload_")


def _signature(keys: dict[str, Any]) -> tuple[Any, dict[str, float]]:
    amounts = {
        name: value for name, value in keys["perturbations"].items() if not name.startswith(_NOT_CAUSES)
    }
    amounts["push"] = sum(math.hypot(*each["force"]) * each["duration"] for each in keys.get("pushes", ()))
    amounts["silence"] = max((each["duration"] for each in keys.get("dropouts", ())), default=0.0)
    place = [round(keys["perturbations"][f"start_{axis}"] / 2) for axis in "xy"] if "world" in keys else None
    return (keys["name"].rpartition("_")[0], keys.get("success"), place, sorted(amounts)), amounts


def are_alike(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    """The same trigger from the same causes, in about the same amounts."""
    (kind, amounts), (other_kind, others) = _signature(ours), _signature(theirs)
    return kind == other_kind and all(
        math.isclose(value, others[name], rel_tol=_ALIKE, abs_tol=_FLOORS.get(name, 0.0))
        for name, value in amounts.items()
    )


def scenario_folder(suite: Path) -> Path:
    return suite.with_name(f"{suite.stem}_incidents")


def _entry(suite: Path, scenario: Path, recurrence: float) -> dict[str, Any]:
    return {
        "scenario": os.path.relpath(scenario, suite.parent),
        "class": GOLDEN,
        "recurrence": int(recurrence),
    }


def _edit(suite: Path, change: Any) -> None:
    yaml_edit.edit(suite, change, lambda path: schema.load(path, SuiteFile))


def add_scenario(suite: Path, scenario: Path) -> None:
    entry = _entry(suite, scenario, 1)
    if not suite.exists():
        write_atomically(
            suite, f"format: 1\nname: {json.dumps(suite.stem)}\nscenarios:\n  - {json.dumps(entry)}\n"
        )
    elif all(each.scenario != entry["scenario"] for each in schema.load(suite, SuiteFile).scenarios):
        _edit(suite, lambda text: yaml_edit.with_item(text, "scenarios", entry))


def join(suite: Path, keys: dict[str, Any], origin: str, world: Path) -> Path:
    """The scenario that stands for it: its own, or a like one whose recurrence goes up."""
    folder = scenario_folder(suite)
    for entry in schema.load(suite, SuiteFile).scenarios if suite.exists() else ():
        path = suite.parent / entry.scenario
        try:
            alike = path.parent == folder and are_alike(keys, plain(read_tree(path)))
        except (KeyError, TypeError):
            alike = False
        if alike:
            _edit(
                suite,
                lambda text, entry=entry: yaml_edit.with_value(
                    text, "scenarios", ("scenario", entry.scenario), "recurrence", entry.recurrence + 1
                ),
            )
            return path
    path = folder / f"{keys['name']}.yaml"
    if "world" in keys:
        write_atomically(folder / keys["world"], world.read_bytes())
        write_atomically(contract_path(folder / keys["world"]), contract_path(world).read_bytes())
    write_atomically(
        path,
        f"# From the incident {origin!r}.\n" + yaml.safe_dump(keys, sort_keys=False, default_flow_style=None),
    )
    add_scenario(suite, path)
    return path
