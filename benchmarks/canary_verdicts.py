"""The default canary in closed loop on the Go2: false rollbacks, and how soon a worse copy is rolled back.

    ./run exec python benchmarks/canary_verdicts.py [CANDIDATE ...] [--engine E] [--scenario S] [--seeds N]

`himloco` is the incumbent. CANDIDATE is robot_lab, himloco or worse: a copy of `himloco` that takes each
command for a little less than it is, so that its `tracking_error` alone in the sim stage is 30% higher.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from direct_runs import run_each
from rounds import parser_for
from scipy.optimize import brentq
from scipy.stats import binomtest

from sim2real_ros.stages.request import Request

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "test"))
from support.useless import at_speed  # noqa: E402

GO2 = ROOT / "examples" / "go2"
INCUMBENT, WORSE_BY = str(GO2 / "himloco.yaml"), 1.3
CALIBRATION_SEEDS = range(1000, 1002)


def worse_copy(work: Path, **common: str) -> str:
    def error(share: float) -> float:
        name = f"{share:.3f}"
        policy = str(at_speed(INCUMBENT, float(name), work, f"at_{name}"))
        requests = (
            Request(stage="sim", policy=policy, out=work / name / str(seed), seed=seed, **common)
            for seed in CALIBRATION_SEEDS
        )
        return float(np.mean([each["metrics"]["tracking_error"] for each in run_each(requests)]))

    usual = error(1.0)
    share = round(brentq(lambda share: error(share) - WORSE_BY * usual, 0.7, 1.0, xtol=2e-3), 3)
    print(f"At {share:.1%} of each command the error is {error(share):.4f} m/s, against {usual:.4f}.")
    return str(at_speed(INCUMBENT, share, work, "worse"))


def main() -> None:
    parser = parser_for(__doc__, "canary-verdicts")
    parser.add_argument("candidates", nargs="*", default=["robot_lab", "himloco", "worse"])
    parser.add_argument("--engine", default="gazebo")
    parser.add_argument("--scenario")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=5000)
    arguments = parser.parse_args()
    work = arguments.work / arguments.engine / Path(arguments.scenario or "default").stem
    common = {"robot": str(GO2 / "robot.yaml"), "plant": arguments.engine, "scenario": arguments.scenario}
    for name in arguments.candidates:
        policy = worse_copy(work / "calibration", **common) if name == "worse" else str(GO2 / f"{name}.yaml")
        results = run_each(
            Request(
                stage="canary",
                policy=policy,
                incumbent=INCUMBENT,
                out=work / name / str(seed),
                seed=seed,
                **common,
            )
            for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds)
        )
        rollbacks = [event for each in results for event in each["events"] if event["kind"] == "rollback"]
        low, high = binomtest(len(rollbacks), len(results)).proportion_ci()
        times = [each["time"] for each in rollbacks] + [np.inf] * (len(results) - len(rollbacks))
        passed = [each["metrics"]["driven_seconds"] for each in results if each["verdict"] == "pass"]
        print(
            f"{name}: rolled back in {len(rollbacks)} of {len(results)} runs (95%: {low:.1%} to {high:.1%}),",
            f"on {dict(Counter(each['trigger'] for each in rollbacks))};",
            f"80% by {np.quantile(times, 0.8, method='higher'):.0f} s.",
            f"Verdicts: {dict(Counter(each['verdict'] for each in results))};",
            f"a pass takes {np.median(passed):.0f} s in the median." if passed else "",
            flush=True,
        )


if __name__ == "__main__":
    main()
