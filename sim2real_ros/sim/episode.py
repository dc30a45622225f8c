"""A lockstep run in one process. The plant's node does the same things in the same order over topics."""

import msgspec

from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.records.nodes import Records
from sim2real_ros.robot.description import Robot
from sim2real_ros.sim.engines import REFERENCE_ENGINE
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.scenario_file import Scenario


def _drive(plant: Plant, nodes: DirectNodes) -> str | None:
    # The first tick shows the supervisor a standing robot, so that it can be armed.
    stamp = plant.period
    nodes.tick(stamp, plant.sense(stamp), plant.site.signals)
    if refusal := nodes.guard.arm(stamp):
        return f"the plant never started; it was waiting for the supervisor, which refuses to arm: {refusal}"
    plant.release()
    while True:
        stamp += plant.period
        plant.hear(applied := nodes.tick(stamp, plant.sense(stamp), plant.site.signals))
        if plant.finished():
            return None
        if plant.site.wants_arming():
            nodes.guard.arm(stamp)
        if applied.command is not None:
            plant.receive(applied.command, plant.time, plant.time)
        plant.advance()


def play(
    robot: Robot, scenario: Scenario, seed: int, nodes: DirectNodes, engine: str = REFERENCE_ENGINE
) -> Records:
    """The records that the nodes would have written."""
    given = scenario.perturbations
    nodes.set_up(scenario.prompt, given.inference_time, given.inference_jitter, seed)
    plant = Plant(robot, scenario, seed, nodes.period, engine=engine)
    try:
        hung = _drive(plant, nodes)
        bridge = msgspec.structs.replace(plant.record(), hung=hung, track=plant.track.record())
        return msgspec.structs.replace(nodes.records(), gz_bridge=bridge)
    finally:
        plant.close()
