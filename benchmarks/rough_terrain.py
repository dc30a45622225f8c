"""Counts how often the rough-terrain example climbs a flight of stairs: as it is, and with a wrong scan.

    ./run exec python benchmarks/rough_terrain.py [--engines mujoco gazebo] [--seeds N] [--heights M ...]

It needs SIM2REAL_DATA, with the files that the example's README lists. `flattened` gives every point of the
scan the height under the base. `transposed` has the other `ordering`.
"""

import argparse
from pathlib import Path

from msgspec.structs import replace

from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.settings import Grid
from sim2real_ros.robot.commands import INCUMBENT
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import perturbed, scenario_for
from sim2real_ros.sim.scenario.task import Condition, Goal

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "go2_rough"
GRIDS = {
    "as trained": Grid(size=(1.6, 1.0), resolution=0.1, ordering="xy"),
    "flattened": Grid(x=[0.0] * 17, y=[0.0] * 11, ordering="xy"),
    "transposed": Grid(size=(1.6, 1.0), resolution=0.1, ordering="yx"),
}
SECONDS, STEPS, FIRST_SEED = 5.0, 6, 200


def climbs(robot: Robot, policy: Policy, engine: str, height: float, seed: int) -> bool:
    top = Goal(when=[Condition(quantity="climb", above=(STEPS - 0.5) * height)])
    scenario = replace(scenario_for(robot), duration=SECONDS, goals=[top])
    scenario = perturbed(scenario, {"stair_height": height, "stair_count": STEPS})
    policy.reset()
    plant = play(
        robot, scenario, seed, DirectNodes(robot, {INCUMBENT: policy}, policy.period), engine
    ).gz_bridge
    return bool(plant and plant.task.goals_reached and not plant.motion.falls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--engines", nargs="+", default=["mujoco", "gazebo"])
    parser.add_argument("--heights", nargs="+", type=float, default=[0.1, 0.15])
    parser.add_argument("--seeds", type=int, default=10)
    asked, robot = parser.parse_args(), load_robot(EXAMPLE / "robot.yaml")
    contract, seeds = (
        load_policy(EXAMPLE / "policy.yaml", robot).contract,
        range(FIRST_SEED, FIRST_SEED + asked.seeds),
    )
    *others, scan = contract.observations
    for engine in asked.engines:
        for name, grid in GRIDS.items():
            changed = replace(contract, observations=[*others, replace(scan, grid=grid)])
            policy = Policy(changed, EXAMPLE / "policy.yaml", robot)
            for height in asked.heights:
                count = sum(climbs(robot, policy, engine, height, seed) for seed in seeds)
                print(f"{engine}, {name}, {height:g} m: at the top in {count} of {len(seeds)}", flush=True)


if __name__ == "__main__":
    main()
