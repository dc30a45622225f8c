"""Times a policy, simulates it briefly, looks for the mistake if the robot falls, and corrects it."""

import itertools
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from sim2real_ros.evaluation.checking.diagnosis import Cause, find_cause, lost_state, unproven_conventions
from sim2real_ros.evaluation.trial import prove, why_not_simulate
from sim2real_ros.files import schema
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import share_directory
from sim2real_ros.files.schema import Section
from sim2real_ros.files.storage import read_bytes, write_atomically
from sim2real_ros.files.yaml_edit import edit, with_changes
from sim2real_ros.files.yaml_tree import MAX_BYTES
from sim2real_ros.metrics.timing.histogram import Histogram
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, Check
from sim2real_ros.policy.bundle import SUFFIX
from sim2real_ros.policy.chunks.action_queue import LONGEST_HOLD
from sim2real_ros.policy.contract import Policy
from sim2real_ros.policy.settings import ContractFile
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.settings import RobotFile
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.sim.scenario.scenario_file import scenario_for

_TIMED_RUNS, _TIMED_SECONDS = 500, 2


def check_timing(robot: Robot, policy: Policy) -> Check:
    durations, until = Histogram(), time.monotonic() + _TIMED_SECONDS
    for _ in itertools.takewhile(lambda count: count < 10 or time.monotonic() < until, range(_TIMED_RUNS)):
        began = time.perf_counter_ns()
        steps = policy.try_models()
        durations.add(time.perf_counter_ns() - began)
    median, slow = durations.quantile(0.5), durations.quantile(0.99)
    share = f"{median / policy.period:.1%} of the {policy.period / SECOND * 1e3:g} ms period"
    text = f"Inference takes {median / 1e6:.3f} ms here (p99 {slow / 1e6:.3f} ms), {share}."
    deadline, chunk = robot.deadline(policy.period), policy.contract.chunk
    if chunk and chunk.wait:
        deadline = nanoseconds(policy.contract.server.timeout) if policy.contract.server else LONGEST_HOLD
        text += f" It may wait for {deadline / 1e6:.0f} ms."
    elif steps > 2:
        # A chunk has to last through its own inference, and through the next one.
        deadline = max(deadline, (steps - 1) * policy.period // 2)
        text += f" Its chunks allow {deadline / 1e6:.0f} ms."
    return Check("timing", FAIL if median > deadline else INCONCLUSIVE if slow > deadline else PASS, text)


def check_simulation(
    robot: Robot, policy: Policy, say: Callable[[str], None]
) -> tuple[list[Check], Cause | None]:
    """The checks, and the cause if the robot did not pass."""
    if why_not := why_not_simulate(robot, policy):
        return [Check("simulation", INCONCLUSIVE, f"Nothing was simulated: {why_not}")], None
    walks = "the robot facing forwards, facing backwards and, if it can, turning"
    say(f"Simulating {'some episodes of the task' if scenario_for(robot).task else walks}.")
    trial = prove(robot, policy)
    if trial.passed:
        doubts = [*unproven_conventions(robot, policy), *filter(None, [lost_state(policy)])]
        checks = [Check("simulation", PASS, reason) for reason in trial.reasons]
        if "height_map" in policy.sensors:
            text = "The order of the height scan's points does not show on flat ground. Run it on stairs too."
            checks.append(Check("simulation", PASS, text))
        return checks + [Check("conventions", INCONCLUSIVE, doubt) for doubt in doubts], None
    cause = find_cause(robot, policy, trial, say)
    # The first reason is the most telling, and the others follow from it.
    return [Check("simulation", trial.verdict, text) for text in (trial.reasons[0], cause.text)], cause


def _rewrite(path: Path, kind: type[Section], new: Section, why: str) -> Path:
    """Returns the copy that keeps the file as it was."""
    if path.suffix == SUFFIX or path.resolve().is_relative_to(share_directory() / "config"):
        what = "a bundle, which cannot change" if path.suffix == SUFFIX else "shipped with the package"
        raise InputError(f"{path} is {what}, so --fix wrote nothing. Correct a file of your own. {why}")
    original, old = read_bytes(path, MAX_BYTES), schema.load(path, kind)
    copies = (path.with_name(f"{path.name}.before_fix{number or ''}") for number in itertools.count())
    copy = next(each for each in copies if not each.exists())

    def verify(draft: Path) -> None:
        if schema.load(draft, kind) != (old if draft == path.resolve() else new):
            raise InputError(f"it cannot be edited safely. Make the change yourself. {why}")

    note = textwrap.fill(
        f"Changed by `sim2real check --fix`. {why}", 108, initial_indent="# ", subsequent_indent="# "
    )
    try:
        write_atomically(copy, original)
        edit(path, lambda text: f"{with_changes(text, to_builtins(old), to_builtins(new))}\n{note}\n", verify)
    except InputError:
        copy.unlink(missing_ok=True)
        raise
    return copy


def apply_fix(robot: Robot, policy: Policy, cause: Cause) -> str | None:
    """Writes the correction that was found, if there is one, and says what was written."""
    if cause.remedy:
        path = policy.path
        copy = _rewrite(path, ContractFile, cause.remedy.contract, cause.text)
    elif cause.simulation:
        path, stored = robot.path, schema.load(robot.path, RobotFile)
        found = {key: getattr(cause.simulation, key) for key in ("step", "joint_damping")}
        copy = _rewrite(
            path, RobotFile, replace(stored, simulation=replace(stored.simulation, **found)), cause.text
        )
    else:
        return None
    return f"Corrected {path}, and kept the old file as {copy.name}."
