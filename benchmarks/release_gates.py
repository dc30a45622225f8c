"""The shipped suites in full, on Gazebo, with the verdict that each policy must get.

    ./run exec python benchmarks/release_gates.py [balancer] [amr] [go2] [--work DIR]

Episodes are cached in DIR, so a second call goes on where the first stopped. The Go2 needs SIM2REAL_DATA.
"""

import sys
from pathlib import Path

from rounds import parser_for

from sim2real_ros.report.terminal import print_evaluation
from sim2real_ros.workflows.evaluate import Evaluation, evaluate

GO2 = Path(__file__).resolve().parents[1] / "examples" / "go2"
# The robot, the suite, and for each policy its incumbent and the classes of scenario that it must fail.
GATES = {
    "balancer": (
        "balancer",
        "balancer/release",
        {"balancer/v3": (None, set()), "balancer/v2": (None, {"chaos"})},
    ),
    "amr": ("amr", "amr/release", {"amr/v1": (None, set()), "amr/v2": ("amr/v1", {"human"})}),
    "go2": (
        f"{GO2}/robot.yaml",
        f"{GO2}/suite.yaml",
        {f"{GO2}/himloco.yaml": (None, set()), f"{GO2}/robot_lab.yaml": (f"{GO2}/himloco.yaml", {"chaos"})},
    ),
}


def main() -> None:
    parser = parser_for(__doc__, "release-gates")
    parser.add_argument("robots", nargs="*", default=list(GATES))
    arguments, surprises = parser.parse_args(), []
    for name in arguments.robots:
        robot, suite, policies = GATES[name]
        for policy, (incumbent, failing) in policies.items():
            out, cache = arguments.work / f"{name}-{Path(policy).stem}", arguments.work / "cache"
            result = evaluate(
                Evaluation(robot=robot, policy=policy, incumbent=incumbent, suite=suite, out=out, cache=cache)
            )
            print_evaluation(result, out)
            failed = {each.kind for each in result.scenarios if each.verdict == "fail"}
            if not (failing <= failed if failing else result.verdict == "pass"):
                surprises.append(policy)
    sys.exit(f"Unexpected verdicts: {', '.join(surprises)}" if surprises else 0)


if __name__ == "__main__":
    main()
