"""Imports a trained policy into a folder, with a robot file and a contract."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sim2real_ros.evaluation.checking.contest import contest, installed_engines
from sim2real_ros.evaluation.checking.tool_axes import training_tool_rpy
from sim2real_ros.evaluation.trial import why_not_simulate
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.importing.draft import Draft
from sim2real_ros.importing.formats.table import configs_beside, is_foreign
from sim2real_ros.importing.importer import Imported, Importer
from sim2real_ros.importing.joint_orders import JointOrder
from sim2real_ros.importing.request import ImportRequest
from sim2real_ros.importing.tracking.clip_source import NoClipError
from sim2real_ros.importing.yaml_text import Commented, question, value_of
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.workflows.project.schemas import schema_text

Say = Callable[[str], None]
Readings = Sequence[tuple[JointOrder, Draft]]


class _UndecidedError(InputError):
    """The files are sound, but their joint order is not known."""


@contextlib.contextmanager
def _loaded(importer: Importer, draft: Draft, request: ImportRequest) -> Iterator[tuple[Robot, Policy]]:
    """Uses a temporary folder, so that a policy and a config that do not match leave no files behind."""
    with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
        for name, content in importer.imported(draft, Path(folder)).files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        try:
            robot = load_robot(Path(folder, "robot.yaml"))
            policy = load_policy(Path(folder, "policy.yaml"), robot)
        except InputError as error:
            sources = ", ".join(map(str, (request.policy, *request.config, request.model)))
            cause = str(error).replace(f"{folder}/", "")
            raise InputError(f"{sources} do not fit together. In the imported files, {cause}") from error
        yield robot, policy


def _with_joints(draft: Draft, joints: Commented) -> Draft:
    return dataclasses.replace(draft, contract=draft.contract | {"joints": joints})


def _undecided(problem: str, orders: Sequence[JointOrder]) -> _UndecidedError:
    flags = "".join(f"\n  {order.flag}\n      for {order.title}" for order in orders)
    return _UndecidedError(f"The config names no joints, and {problem}. Give the training's order:{flags}")


def _walking_order(importer: Importer, readings: Readings, request: ImportRequest, say: Say) -> Draft:
    orders = {order.title: (order, draft) for order, draft in readings}
    with contextlib.ExitStack() as stack:
        wirings = {}
        for title, (_, draft) in orders.items():
            try:
                wirings[title] = stack.enter_context(_loaded(importer, draft, request))
            except InputError:
                if not wirings:
                    raise
        if why_not := why_not_simulate(*next(iter(wirings.values()))):
            raise _undecided(f"no order can be tried: {why_not[:-1]}", [order for order, _ in readings])
        say(f"The config names no joints, so {len(wirings)} orders are tried.")
        winners, engine = contest(wirings, say)
    if not winners:
        problem = "no usual order passes in simulation, so something else may be wrong too (`check` can look)"
        if all(misfits := [importer.misfit(draft) for _, draft in readings]):
            problem += f". {misfits[0][0].removesuffix('.')}"
        raise _undecided(problem, [orders[title][0] for title in wirings])
    if len(winners) > 1:
        raise _undecided(f"{len(winners)} orders pass in {engine}", [orders[title][0] for title in winners])
    order, draft = orders[winners[0]]
    why = f"Of {len(wirings)} orders tried in {engine}, this one works: {order.title}."
    say(why)
    return _with_joints(draft, Commented(draft.contract["joints"], f"The config names no joints. {why}"))


def _with_tool_axes(importer: Importer, draft: Draft, request: ImportRequest, say: Say) -> Draft:
    with _loaded(importer, draft, request) as (robot, policy):
        rpy = (
            None
            if why_not_simulate(robot, policy)
            else training_tool_rpy(robot, policy, installed_engines()[0])
        )
    if rpy is None:
        return draft
    why = "In simulation the policy reaches its goals with these axes, so the training's model had them."
    say(f"The tool's axes are turned by {list(rpy)}. {why}")
    arm: Any = draft.robot[-1]["arm"]
    tool = arm.value["tool"] | {"rpy": Commented(list(rpy), why)}
    return dataclasses.replace(
        draft, robot=[*draft.robot, {"arm": arm._replace(value=arm.value | {"tool": tool})}]
    )


def _imported(request: ImportRequest, say: Say) -> Imported:
    importer = Importer(request)
    readings = importer.readings()
    order, draft = readings[0]
    is_complete = not importer.imported(draft, request.out).questions
    if len(readings) > 1 and is_complete:
        draft = _walking_order(importer, readings, request, say)
    elif len(readings) > 1:
        others = "; ".join(other.flag for other, _ in readings[1:3])
        listed = ", ".join(value_of(draft.contract["joints"]))
        ask = (
            f"the joint order, which cannot be tried while other questions are open. The rest of this file "
            f"assumes {order.title}: [{listed}]. For another, import again with {others}."
        )
        draft = _with_joints(draft, question(ask))
    else:
        if is_complete:
            with _loaded(importer, draft, request):
                pass
        if order.title and request.joint_order is None and isinstance(draft.contract["joints"], list):
            say(why := f"The joints are in {order.title}.")
            draft = _with_joints(draft, Commented(draft.contract["joints"], why))
    if is_complete and draft.arm and draft.goal_command:
        draft = _with_tool_axes(importer, draft, request, say)
    return importer.imported(draft, request.out)


def _unread(request: ImportRequest) -> list[str]:
    """Warnings of the run's files that may change the policy's actions, and are not used."""
    configs = [path.resolve() for path in request.config or configs_beside(request.policy)]
    agents = (path.with_name("agent.yaml") for path in configs if path.name == "env.yaml")
    if (agent := next(filter(Path.is_file, agents), None)) is None:
        return []
    if is_foreign(agent):
        fix = "If it clips actions or observations, add `action_min`, `action_max` or `observation_clip`."
        return [f"{agent} is not rsl_rl's, and was not read. {fix}"]
    return (
        [] if agent in configs else [f"{agent} may clip the actions, and was not read. Add it with --config."]
    )


def _with_found_configs(request: ImportRequest, say: Say) -> Imported:
    if not request.config and (found := configs_beside(request.policy)):
        say(f"Found beside the policy: {', '.join(map(str, found))}")
        try:
            return _imported(dataclasses.replace(request, config=found), say)
        except (_UndecidedError, NoClipError):
            raise
        except InputError as error:
            if request.motion or request.standing:
                raise
            # Nobody asked for them, and they may belong to another policy.
            imported = _imported(request, say)
            return imported._replace(warnings=[f"The config was not used: {error}", *imported.warnings])
    return _imported(request, say)


def import_into(request: ImportRequest, say: Say) -> Imported:
    imported, out = _with_found_configs(request, say), request.out
    for name, content in imported.files.items():
        if (out / name).is_file() and (out / name).read_bytes() != content and not request.force:
            raise InputError(f"{out / name} exists and differs. Choose another --out, or add --force.")
    # The files name these for editors.
    for kind in ("robot", "policy"):
        write_atomically(out / f"{kind}.schema.json", schema_text(kind))
    for name, content in imported.files.items():
        write_atomically(out / name, content)
    return imported._replace(warnings=[*imported.warnings, *_unread(request)])
