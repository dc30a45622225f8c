"""Falls and false alarms of the canary, with an envelope calibrated on other seeds.

    ./run exec python benchmarks/rollback.py go2|balancer [PART ...] [--work DIR] [--seeds N] [--first-seed N]

PART is falls, unsupervised, false_alarms or standby; the default is the first three. Each run is kept in DIR.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from direct_runs import run_each
from scipy.stats import binomtest

from sim2real_ros.cli.main import main as sim2real
from sim2real_ros.files.storage import write_json
from sim2real_ros.stages.request import Request

ROOT = Path(__file__).resolve().parents[1]
GO2 = ROOT / "examples" / "go2"
CALIBRATION_SEEDS = range(1000, 1006)
WHOLE_TIME = {"compare": [], "steps": [{"share": 1, "seconds": 60}]}
MOST_OF_THE_TIME = {"steps": [{"share": 0.7, "seconds": 60}]}


class Case(NamedTuple):
    robot: Path
    incumbent: str
    bad: str
    delay: float
    good: str
    varied: str | None
    widen: float = 1.0


CASES = {
    "go2": Case(
        GO2 / "robot.yaml",
        str(GO2 / "himloco.yaml"),
        str(GO2 / "robot_lab.yaml"),
        0.04,
        str(GO2 / "robot_lab.yaml"),
        str(GO2 / "patrol.yaml"),
    ),
    # v1 was trained to move gently, so its own peaks leave a livelier policy no room.
    "balancer": Case(
        ROOT / "config/robots/balancer.yaml", "balancer/v1", "balancer/v2", 0.06, "balancer/v3", None, 2.0
    ),
}


def run_all(work: Path, robot: dict[str, Any], seeds: Iterable[int], **request: Any) -> list[dict[str, Any]]:
    write_json(work / "robot.yaml", robot)
    requests = [
        Request(robot=str(work / "robot.yaml"), out=work / str(seed), seed=seed, plant="gazebo", **request)
        for seed in seeds
    ]
    return run_each(requests)


def report(name: str, results: list[dict[str, Any]], metric: str) -> None:
    count = sum(bool(result["metrics"][metric]) for result in results)
    low, high = binomtest(count, len(results)).proportion_ci()
    causes = [
        event["detail"] for result in results for event in result["events"] if event["kind"] == "rollback"
    ]
    share = min(
        result["metrics"]["candidate_seconds"] / result["metrics"]["driven_seconds"] for result in results
    )
    print(f"{name}: {metric} in {count} of {len(results)} runs (95%: {low:.1%} to {high:.1%});", end=" ")
    print(
        (
            f"rolled back on { {cause: causes.count(cause) for cause in sorted(set(causes))} }; "
            f"least share driven {share:.0%}"
        ),
        flush=True,
    )


def movable(path: Path) -> dict[str, Any]:
    robot = yaml.safe_load(path.read_text(encoding="utf-8"))
    for section, key in ((robot, "model"), (robot["simulation"], "scenario")):
        if key in section and not section[key].startswith("$"):
            section[key] = str(path.parent / section[key])
    return robot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("robot", choices=CASES)
    parser.add_argument("parts", nargs="*", default=["falls", "unsupervised", "false_alarms"])
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-rollback"))
    parser.add_argument("--seeds", type=int, default=50, help="and twice as many for false alarms")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--delay", type=float)
    arguments = parser.parse_args()
    case, work = CASES[arguments.robot], arguments.work / arguments.robot
    robot, delay, first = movable(case.robot), arguments.delay or case.delay, arguments.first_seed
    hard_limits = {key: value for key, value in robot["envelope"].items() if key != "calibration"}

    run_all(
        work / "calibration",
        robot | {"envelope": {}},
        CALIBRATION_SEEDS,
        stage="sim",
        policy=case.incumbent,
        scenario=case.varied,
        duration=20,
    )
    sim2real(
        [
            "calibrate",
            *(str(work / "calibration" / str(seed)) for seed in CALIBRATION_SEEDS),
            f"--out={work / 'envelope.yaml'}",
            f"--widen={case.widen}",
        ]
    )
    robot["envelope"] = hard_limits | {"calibration": str(work / "envelope.yaml")}

    def switch(name: str, **changes: Any) -> None:
        changed = robot | {"canary": WHOLE_TIME} | changes
        options = {
            "policy": case.bad,
            "incumbent": case.incumbent,
            "set": [f"actuator_delay={delay}"],
            "duration": 8,
        }
        report(
            name,
            run_all(
                work / f"{name}-{delay}",
                changed,
                range(first, first + arguments.seeds),
                stage="canary",
                **options,
            ),
            "falls",
        )

    if "falls" in arguments.parts:
        switch("supervised")
    if "unsupervised" in arguments.parts:
        switch("unsupervised", envelope={}, limits=robot.get("limits", {}) | {"target_margin": 1000})
    for standby in ("own", "applied", "zero", "reset") if "standby" in arguments.parts else ():
        for recovery in (0, 1.5):
            switch(
                f"standby-{standby}-recovery-{recovery}", handover={"standby": standby, "recovery": recovery}
            )
    if "false_alarms" in arguments.parts:
        changed = robot | {"canary": robot.get("canary", {}) | MOST_OF_THE_TIME}
        options = {"policy": case.good, "incumbent": case.incumbent, "scenario": case.varied, "duration": 20}
        report(
            "no delay",
            run_all(
                work / "false_alarms",
                changed,
                range(first, first + 2 * arguments.seeds),
                stage="canary",
                **options,
            ),
            "rollbacks",
        )


if __name__ == "__main__":
    main()
