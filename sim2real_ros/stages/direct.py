"""A lockstep stage in one process, without ROS."""

from typing import Any

from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.sim.episode import run_lockstep
from sim2real_ros.sim.plant import Plant
from sim2real_ros.stages.plan import Plan


def run_directly(plan: Plan) -> dict[str, Any]:
    """The records that the nodes would have written."""
    assert plan.scenario
    nodes = DirectNodes(plan.robot, plan.policies, plan.period, plan.stage == "shadow", plan.sensors)
    plant = Plant(plan.robot, plan.scenario, plan.request.seed, plan.period)
    hung = None

    def arm() -> bool:
        nonlocal hung
        if refusal := nodes.guard.arm(plan.period):
            hung = (
                f"the plant never started; it was waiting for the supervisor, which refuses to arm: {refusal}"
            )
        return refusal is None

    try:
        run_lockstep(plant, lambda stamp, samples: nodes.tick(stamp, samples).command, arm)
        return nodes.records() | {"gz_bridge": plant.record() | {"hung": hung}}
    finally:
        plant.close()
