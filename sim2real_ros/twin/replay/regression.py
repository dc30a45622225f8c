"""Adds reproduced incidents to a site's regression suite. Similar incidents share one scenario."""

import json
import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
import yaml

from sim2real_ros.evaluation.suite import GOLDEN, SuiteFile
from sim2real_ros.files import schema, yaml_edit
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.sim.scenario.perturbations import unusual_values
from sim2real_ros.sim.scenario.scenario_file import Scenario, ScenarioFile
from sim2real_ros.sim.world.world_contract import contract_path
from sim2real_ros.twin.replay.recorded_envelope import ENVELOPE

_SIMILAR = 0.25
_NEGLIGIBLE = {"actuator_delay": 0.008, "payload": 0.2, "push": 0.3, "silence": 0.04}
_NOT_CAUSES = ("start_", "payload_")


def _limits(scenario: Scenario) -> dict[str, float]:
    """Some of an envelope's come from the incumbent's motion, so no two incidents have the very same."""
    bounds = {e.name: e.when[0] for e in scenario.success.never if e.name.startswith(ENVELOPE) and e.when}
    return {name: each.above or each.below or 0.0 for name, each in bounds.items()}


def _amounts(scenario: Scenario) -> dict[str, float]:
    given = {"actuator_delay": 0.0} | unusual_values(scenario.perturbations) | _limits(scenario)
    return {name: value for name, value in given.items() if not name.startswith(_NOT_CAUSES)} | {
        "push": sum(math.hypot(*each.force) * each.duration for each in scenario.pushes),
        "silence": max((each.duration for each in scenario.dropouts), default=0.0),
    }


def _kind(scenario: Scenario) -> tuple[object, ...]:
    given = scenario.perturbations
    place = (round(given.start_x / 2), round(given.start_y / 2)) if scenario.world else None
    ground = scenario.height_field and tuple(round(each / 2) for each in scenario.height_field.centre)
    others = [each for each in scenario.success.never if each.name not in _limits(scenario)]
    success = msgspec.structs.replace(scenario.success, never=others)
    things = [*scenario.objects.values(), *filter(None, [scenario.task.goal if scenario.task else None])]
    layout = [[round(10 * e) if isinstance(e, float) else e for e in each.position] for each in things]
    return scenario.name.rpartition("_")[0], success, place, sorted(_amounts(scenario)), ground, layout


def _is_similar(scenario: Scenario, path: Path) -> bool:
    """Whether the file has the same trigger from the same causes, in about the same amounts."""
    other = schema.load(path, ScenarioFile)
    try:
        return _kind(scenario) == _kind(other) and all(
            math.isclose(value, _amounts(other)[name], rel_tol=_SIMILAR, abs_tol=_NEGLIGIBLE.get(name, 0.0))
            for name, value in _amounts(scenario).items()
        )
    except TypeError:
        # Someone has replaced a value with a range.
        return False


def _edit(suite: Path, change: Callable[[str], str]) -> None:
    yaml_edit.edit(suite, change, lambda path: schema.load(path, SuiteFile))


def add_scenario(suite: Path, scenario: Path) -> None:
    entry = {"scenario": os.path.relpath(scenario, suite.parent), "class": GOLDEN, "recurrence": 1}
    if not suite.exists():
        head = f"format: 1\nname: {json.dumps(suite.stem)}\n"
        write_atomically(suite, f"{head}scenarios:\n  - {json.dumps(entry)}\n")
    elif all(each.scenario != entry["scenario"] for each in schema.load(suite, SuiteFile).scenarios):
        _edit(suite, lambda text: yaml_edit.with_item(text, "scenarios", entry))


def add_incident(suite: Path, scenario: Scenario, origin: str, world: Path) -> Path:
    """Returns the scenario's new file, or else the file of a similar one, whose `recurrence` goes up."""
    folder = suite.with_name(f"{suite.stem}_incidents")
    for entry in schema.load(suite, SuiteFile).scenarios if suite.exists() else ():
        if (path := suite.parent / entry.scenario).parent == folder and _is_similar(scenario, path):
            where, count = ("scenario", entry.scenario), entry.recurrence + 1
            change = partial(yaml_edit.with_value, key="scenarios", where=where, name="recurrence")
            _edit(suite, partial(change, number=count))
            return path
    if scenario.world:
        write_atomically(folder / scenario.world, world.read_bytes())
        write_atomically(contract_path(folder / scenario.world), contract_path(world).read_bytes())
    text = yaml.safe_dump(schema.without_defaults(scenario), sort_keys=False, default_flow_style=None)
    write_atomically(path := folder / f"{scenario.name}.yaml", f"# From the incident {origin!r}.\n{text}")
    add_scenario(suite, path)
    return path
