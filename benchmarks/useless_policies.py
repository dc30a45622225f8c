"""Useless copies of a good policy, on every shipped robot and in every stage. Exits with 1 if one gets far.

    ./run exec python benchmarks/useless_policies.py [ROBOT ...] [--stages STAGE ...] [--engine E] [--seed N]

The gate is the robot's release suite, tiered. `hil` runs in wall time, so keep the computer idle for it.
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

from direct_runs import run_each
from rounds import kept, parser_for

from sim2real_ros.files.storage import write_json
from sim2real_ros.metrics.records import plain
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.stages.running import run_stage
from sim2real_ros.workflows.evaluate import Evaluation, evaluate

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "test"))
from support.useless import USELESS, useless  # noqa: E402

GO1, GO2 = ROOT / "examples" / "go1", ROOT / "examples" / "go2"
STAGES = ("gate", "sim", "hil", "shadow", "canary")
HIL_SECONDS = 10.0


class Subject(NamedTuple):
    robot: str
    good: str
    incumbent: str
    suite: str | None
    # For the gate, where the suite is meant to reject `good`.
    gated: str | None = None


SUBJECTS = {
    "balancer": Subject("balancer", "balancer/v3", "balancer/v1", "balancer/release"),
    "amr": Subject("amr", "amr/v1", "amr/v1", "amr/release"),
    "go2": Subject(*(str(GO2 / f"{e}.yaml") for e in ("robot", "robot_lab", "himloco", "suite", "himloco"))),
    "go1": Subject(str(GO1 / "robot.yaml"), str(GO1 / "policy.yaml"), str(GO1 / "policy.yaml"), None),
}


def plainest_suite(folder: Path) -> str:
    """For a robot that has none."""
    walk = {"name": "walk", "duration": 5, "commands": [{"time": 0, "velocity": [0.5, 0, 0]}]}
    write_json(folder / "walk.yaml", {"format": 1} | walk)
    scenarios = [{"scenario": "walk.yaml", "class": "golden"}]
    write_json(path := folder / "suite.yaml", {"format": 1, "name": "walk", "scenarios": scenarios})
    return str(path)


def results_in(
    stage: str, subject: Subject, policies: dict[str, str], work: Path, engine: str, seed: int
) -> list[dict[str, Any]]:
    def gate(name: str) -> dict[str, Any]:
        suite, out = subject.suite or plainest_suite(work), work / name
        asked = {"robot": subject.robot, "policy": policies[name], "suite": suite, "out": out, "seed": seed}
        return kept(out / "result.json", lambda: evaluate(Evaluation(engine="tiered", **asked)))

    def request(name: str) -> Request:
        return Request(
            stage=stage,
            robot=subject.robot,
            policy=policies[name],
            incumbent=subject.incumbent if stage in ("shadow", "canary") else None,
            duration=HIL_SECONDS if stage == "hil" else None,
            out=work / name,
            plant=engine,
            seed=seed,
        )

    def hil(name: str) -> dict[str, Any]:
        return kept(work / name / "result.json", lambda: plain(run_stage(plan_for(request(name))).result))

    if stage in ("gate", "hil"):
        return list(map(gate if stage == "gate" else hil, policies))
    return run_each(map(request, policies))


def main() -> int:
    parser = parser_for(__doc__, "useless-policies")
    parser.add_argument("robots", nargs="*", default=list(SUBJECTS))
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--engine", default="gazebo")
    parser.add_argument("--seed", type=int, default=7000)
    parser.add_argument("--reasons", action="store_true", help="print each verdict's first reason too")
    arguments, surprises = parser.parse_args(), 0
    print("| Robot | Stage |", " | ".join(("good", *USELESS)), "|")
    for robot in arguments.robots:
        subject, work = SUBJECTS[robot], arguments.work / robot
        for stage in arguments.stages:
            folder = work / f"{stage}-{arguments.engine}-{arguments.seed}"
            original = (stage == "gate" and subject.gated) or subject.good
            policies = {"good": original} | {
                e: str(useless(original, e, folder / "policies")) for e in USELESS
            }
            results = results_in(stage, subject, policies, folder, arguments.engine, arguments.seed)
            good, *others = verdicts = [each["verdict"] for each in results]
            surprises += (good != "pass") + others.count("pass") * (stage in ("gate", "canary"))
            print(f"| {robot} | {stage} |", " | ".join(verdicts), "|", flush=True)
            for name, result in zip(policies, results, strict=True) if arguments.reasons else ():
                print(f"    {name}: {result['reasons'][0]}")
    print(f"{surprises} surprises.")
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main())
