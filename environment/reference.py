"""Writes docs/reference.md and the table of events: ./run exec python -m environment.reference"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from sim2real_ros.evaluation.result import EvaluationResult
from sim2real_ros.evaluation.suite import Thresholds
from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.metrics.records.supervisor import EventRecord, Status
from sim2real_ros.policy.settings import Action, ContractFile, Network
from sim2real_ros.policy.terms import BUILT_IN
from sim2real_ros.sim.scenario.perturbations import Measured, Spreads
from sim2real_ros.sim.scenario.scenario_file import ScenarioFile
from sim2real_ros.sim.scenario.task import Condition, Rule
from sim2real_ros.supervision import events
from sim2real_ros.training.rewards import EVENTS, RATES
from sim2real_ros.training.settings import ObservationSettings, Shape
from sim2real_ros.workflows.project.schemas import KINDS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
SUPERVISOR_PAGE = PAGE.with_name("supervisor.md")
_EFFECTS = {
    events.BAR: "bars arming",
    events.PAUSE: "pauses",
    events.ROLL_BACK: "rolls back",
    events.STOP: "stops",
    events.AT_ONCE: "at once",
    events.COUNT: "counts",
    events.ELSE_STOP: "or else stops",
}
_LISTED_ONCE = (Condition, Rule, Measured, Thresholds, Shape, EventRecord)
# These are listed under one kind of file alone.
_HOMES = {Spreads: ScenarioFile, Action: ContractFile}
INTRODUCTION = """\
# File reference

<!-- Written by environment/reference.py. -->

Units are SI. Paths are relative to the file, and may use `~` and `${VARIABLE}`. A value per joint is one
number, a list in the joints' order, or a mapping by name or pattern, such as `{"*_hip": 0.1}`. Unknown and
repeated keys are errors. A file may have 1 MiB, 32 levels and 100,000 values, and a model 2 GiB. `sim2real
schema KIND` prints a JSON Schema for editors. `result`, `status`, `rollout-status` and `statement` give those
of the JSON that the product writes.
"""


def _sections(kind: inspect.Type) -> Iterator[tuple[str, inspect.StructType]]:
    if isinstance(kind, inspect.StructType):
        yield "", kind
    elif isinstance(kind, inspect.Metadata):
        yield from _sections(kind.type)
    elif isinstance(kind, inspect.UnionType):
        yield from (found for option in kind.types for found in _sections(option))
    elif isinstance(kind, inspect.ListType):
        yield from (("[]", section) for _, section in _sections(kind.item_type))
    elif isinstance(kind, inspect.DictType):
        yield from ((".NAME", section) for _, section in _sections(kind.value_type))


def _choices(kind: inspect.Type) -> list[Any]:
    if isinstance(kind, inspect.Metadata):
        return _choices(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [choice for option in kind.types for choice in _choices(option)]
    return list(kind.values) if isinstance(kind, inspect.LiteralType) else []


def _of_a_contract(section: type) -> tuple[str, ...]:
    return Network.__struct_fields__ if issubclass(section, Network | ObservationSettings) else ()


def _rows(section: inspect.StructType, prefix: str, seen: dict[type, str]) -> Iterator[str]:
    for field in section.fields:
        # The contract lists these keys at its top, and its parts and the training file have them too.
        if section.cls is not ContractFile and field.name in _of_a_contract(section.cls):
            continue
        extra = field.type.extra_json_schema if isinstance(field.type, inspect.Metadata) else None
        meaning = (extra or {}).get("description", "")
        if len(choices := _choices(field.type)) > 1:
            meaning += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
        usual = (
            field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory() or None
        )
        plain = usual not in (None, "", msgspec.NODEFAULT) and not isinstance(usual, msgspec.Struct)
        default = "required" if field.required else f"`{json.dumps(usual).strip(chr(34))}`" if plain else ""
        if meaning:
            yield f"| `{prefix}{field.encode_name}` | {default} | {meaning} |"
        for suffix, inner in _sections(field.type):
            name = f"{prefix}{field.encode_name}{suffix}"
            if inner.cls in _HOMES and _HOMES[inner.cls] not in seen:
                continue
            if inner.cls not in _LISTED_ONCE or (first := seen.setdefault(inner.cls, name)) == name:
                yield from _rows(inner, f"{name}.", seen)
            elif inner.cls is not Measured:
                yield f"| `{name}.*` | | The keys of `{first}`. |"


def page() -> str:
    lines = [INTRODUCTION]
    headings: dict[str, type] = {f"The {kind} file": definition for kind, definition in KINDS.items()}
    headings |= {"A stage's result.json": StageResult, "An evaluation's result.json": EvaluationResult}
    headings["The supervisor's status"] = Status
    for heading, definition in headings.items():
        ((_, section),) = _sections(inspect.type_info(definition))
        lines += [
            f"## {heading}\n",
            "| Key | Default | Meaning |",
            "|---|---|---|",
            *_rows(section, "", {definition: ""}),
            "",
        ]
    lines += ["## Observation terms\n", "| Term | Options | Values |", "|---|---|---|"]
    for name, (build, options) in BUILT_IN.items():
        lines.append(f"| `{name}` | {', '.join(f'`{option}`' for option in options)} | {build.__doc__} |")
    lines += ["\n## Reward terms\n", "| Term | Counts | Value |", "|---|---|---|"]
    for when, terms in (("each second", RATES), ("once", EVENTS)):
        lines += [f"| `{name}` | {when} | {meaning} |" for name, (_, meaning) in terms.items()]
    return "\n".join([*lines, ""])


def supervisor_page() -> str:
    """With its table of events made anew."""
    lines = ["| Trigger | Effects | Counts against | Meaning |", "|---|---|---|---|"]
    for trigger, (effects, blame, sentence) in events.TABLE.items():
        does = ", ".join(_EFFECTS[effect] for effect in effects).replace(", at once", " at once")
        lines.append(f"| `{trigger}` | {does.capitalize()} | {blame.capitalize()} | {sentence} |")
    blocks = SUPERVISOR_PAGE.read_text(encoding="utf-8").split("\n\n")
    return "\n\n".join("\n".join(lines) if each.startswith("| Trigger |") else each for each in blocks)


if __name__ == "__main__":
    SUPERVISOR_PAGE.write_text(supervisor_page(), encoding="utf-8")
    PAGE.write_text(page(), encoding="utf-8")
