"""Finds out why an arm fails at its task under a policy that loads without an error."""

from collections.abc import Mapping

from sim2real_ros.evaluation.checking.contest import Wirings
from sim2real_ros.evaluation.checking.mistakes import Remedy
from sim2real_ros.evaluation.checking.tool_axes import training_tool_rpy
from sim2real_ros.evaluation.trial import prove
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.description import Robot

# Another change does as well if its error is under this many times the best one's, plus so many metres.
_AS_WELL, _NOISE = 1.5, 0.002
_NONE = (
    "No single usual mistake explains it. Compare the terms, scales and gains with the training's. In the "
    "robot file, see that `arm.tool`, `base_link` and `arm.compensates_gravity` are as in training, and "
    "in the scenario that the goals are."
)


def task_cause(
    robot: Robot, policy: Policy, known: Mapping[str, Remedy], wirings: Wirings, engine: str
) -> tuple[str, Remedy | None]:
    """`wirings` are named as the remedies are, and the policy as it is has no name."""
    if rpy := training_tool_rpy(robot, policy, engine):
        problem = "the tool reaches its goals, but its axes are turned against those of the training"
        return f"Found it: {problem}. Write `rpy: {list(rpy)}` in {robot.where('arm.tool')}.", None
    trials = {name: prove(*wiring, engine) for name, wiring in wirings.items()}
    errors = {name: trial.task_error for name, trial in trials.items() if trial.passed}
    if not errors:
        return _NONE, None
    if "" in errors:
        return "It succeeds in the faster engine, so it may be wired rightly and have little margin.", None
    near = [known[name] for name in sorted(errors, key=errors.__getitem__)]
    near = [each for each in near if errors[each.name] <= _AS_WELL * min(errors.values()) + _NOISE]
    # Other gains or scales often make up for a wrong one, so they count only if no exact change does.
    by_mistake = {each.mistake: each for each in reversed([e for e in near if e.is_exact] or near)}
    best, *others = reversed(by_mistake.values())
    if others:
        listed = "; or ".join(f"{each.mistake} ({each.change})" for each in (best, *others))
        return f"Simulation cannot tell which it is: {listed}. Compare these with the training.", None
    if not (trial := prove(robot, wirings[best.name][1])).passed:
        return (
            f"It may be that {best.mistake}: {best.change} helps. But that is not enough. {trial.reasons[0]}",
            None,
        )
    doubt = "" if best.is_exact else ". That value works, but compare it with the training's."
    return (
        f"Found it: {best.mistake}. The task succeeds with this in {policy.path.name}: {best.change}{doubt}",
        best,
    )
