"""How many incidents with a hidden cause are reproduced from their bags.

    ./run exec python benchmarks/incidents.py [--each N] [--first-seed N] [--work DIR]

The balancer's v2 is in a canary beside v1, in Gazebo, behind a link of 24 ms. A cause is drawn until v2 is
rolled back with it and not without it, and v1 in v2's place is not. The conversion gets only the bag.
The rehearsal and the graded turns are switched off, so that each cause meets v2 while it drives.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from rounds import kept, parser_for

from sim2real_ros.files.locations import locate
from sim2real_ros.files.storage import write_json
from sim2real_ros.incidents.archive import read_incident
from sim2real_ros.metrics.records import plain
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.stages.running import run_stage
from sim2real_ros.workflows.replay_incidents import Replayer

CAUSES = ("delay", "payload", "slippery floor", "push", "sensor dropout")
LINK = 0.024
SECONDS = 9.0
MOST_DRAWS = 200


def drawn(cause: str, random: np.random.Generator) -> dict[str, Any]:
    time = float(random.uniform(4.0, SECONDS - 1.5))
    if cause == "push":
        force = float(random.uniform(8, 30) * random.choice([-1, 1]))
        return {"pushes": [{"time": time, "force": [force, float(random.uniform(-5, 5)), 0]}]}
    if cause == "sensor dropout":
        sensor = str(random.choice(["imu", "joint_states"]))
        return {"dropouts": [{"sensor": sensor, "time": time, "duration": float(random.uniform(0.1, 0.24))}]}
    ranges = {
        "delay": {"actuator_delay": (0.055, 0.09)},
        "payload": {"payload": (1.0, 5.0), "payload_x": (-0.1, 0.1), "payload_z": (-0.2, 0.4)},
        "slippery floor": {"floor_friction": (0.05, 0.3)},
    }[cause]
    return {"perturbations": {name: float(random.uniform(*ends)) for name, ends in ranges.items()}}


def unguarded_balancer(folder: Path) -> str:
    source = locate("balancer", "robots")
    robot = yaml.safe_load(source.read_text())
    robot["model"] = str(source.parent / robot["model"])
    del robot["simulation"]["scenario"]
    robot["site"], robot["canary"]["grades"] = {"rehearsal": "never"}, []
    write_json(folder / "balancer.yaml", robot)
    return str(folder / "balancer.yaml")


def canary(folder: Path, policy: str, engine: str, seed: int, hidden: dict[str, Any]) -> dict[str, Any]:
    scenario = yaml.safe_load(locate("balancer/errand", "scenarios").read_text()) | hidden
    scenario["perturbations"] = {"actuator_delay": LINK} | hidden.get("perturbations", {})
    shutil.rmtree(folder, ignore_errors=True)
    write_json(folder / "hidden.yaml", scenario)
    options = {
        "plant": engine,
        "transport": "direct",
        "seed": seed,
        "duration": SECONDS,
        "incumbent": "balancer/v1",
    }
    request = Request(
        stage="canary",
        robot=unguarded_balancer(folder),
        policy=policy,
        out=folder,
        scenario=str(folder / "hidden.yaml"),
        **options,
    )
    return plain(run_stage(plan_for(request)).result)


def one_incident(folder: Path, cause: str, number: int) -> dict[str, Any]:
    for draw in range(MOST_DRAWS):
        seed = 1000 * number + draw
        hidden = drawn(cause, np.random.default_rng(seed))

        def incidents(policy: str, engine: str, keys: dict[str, Any], seed: int = seed) -> list[str]:
            return canary(folder / "floor", f"balancer/{policy}", engine, seed, keys)["incidents"]

        # MuJoCo only saves time here: the incident itself happens in Gazebo.
        if (
            not incidents("v2", "mujoco", hidden)
            or incidents("v2", "mujoco", {})
            or incidents("v1", "mujoco", hidden)
        ):
            continue
        if found := incidents("v2", "gazebo", hidden):
            bag = shutil.copytree(found[0], folder / "bag", dirs_exist_ok=True)
            shutil.rmtree(folder / "floor")
            replayer = Replayer("balancer", ["balancer/v2", "balancer/v1"], None, folder / "suite.yaml", None)
            return {"hidden": hidden} | plain(replayer.replay(read_incident(bag)))
    raise SystemExit(f"No {cause} brought about an incident.")


def main() -> None:
    parser = parser_for(__doc__, "incidents")
    parser.add_argument("causes", nargs="*", default=CAUSES)
    parser.add_argument("--each", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments, replays = parser.parse_args(), []
    for number in range(arguments.first_seed, arguments.first_seed + arguments.each):
        for cause in arguments.causes:
            folder = arguments.work / f"{cause}-{number}"
            replay = kept(folder / "outcome.json", lambda f=folder, c=cause, n=number: one_incident(f, c, n))
            found = ", ".join(f"{name} {value:.3g}" for name, value in replay["causes"].items())
            print(
                f"{cause}: {replay['hidden']}\n  {replay['seconds']:.0f} s: {found}. {replay['why']}",
                flush=True,
            )
            replays.append(replay)
    reproduced = [each["seconds"] for each in replays if each["reproduced"]]
    print(
        f"{len(reproduced)} of {len(replays)} reproduced, the slowest in {max(reproduced, default=0):.0f} s"
    )


if __name__ == "__main__":
    main()
