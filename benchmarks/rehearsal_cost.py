"""What a rehearsal costs: processor time, waiting time, and deadlines of the control loop beside it.

    ./run exec python benchmarks/rehearsal_cost.py go2|balancer|g1 ... [--rounds N] [--busy] [--work DIR]

Canaries in wall time, with and without a rehearsal in turn. It needs an idle computer. Each is kept in DIR.
"""

import itertools
import json
import statistics
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

from canary_cases import Case, File, case_of
from rounds import busy_core, parser_for

from sim2real_ros.files.storage import write_json

SETTINGS = {"rehearsed": "required", "not rehearsed": "never"}
FIGURES = ("rehearsal_seconds", "full_authority_after", "missed_deadlines", "latency_p99", "rollbacks")


def canary(case: Case, rehearsal: str, seed: int, out: Path) -> File:
    if not (out / "result.json").exists():
        files = {"robot": case.robot | {"site": {"rehearsal": rehearsal}}, "policy": case.good}
        words = ["run", "canary", "--plant=mujoco", "--clock=wall", "--duration=15", f"--seed={seed}"]
        for role, content in (files | {"incumbent": case.incumbent}).items():
            write_json(path := out.with_suffix(f".{role}.yaml"), content)
            words.append(f"--{role}={path}")
        command = [sys.executable, "-m", "sim2real_ros.cli.main", *words, f"--out={out}"]
        subprocess.run(command, capture_output=True, check=False)
    return json.loads((out / "result.json").read_text(encoding="utf-8"))["metrics"]


def main() -> None:
    parser = parser_for(__doc__, "rehearsal-cost")
    parser.add_argument("robots", nargs="+", choices=["go2", "balancer", "g1"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--busy", action="store_true", help="beside a process that keeps a core busy")
    arguments = parser.parse_args()
    for name in arguments.robots:
        case, runs = case_of(name, arguments.work), {title: list[File]() for title in SETTINGS}
        with busy_core() if arguments.busy else nullcontext():
            for seed, title in itertools.product(range(10000, 10000 + arguments.rounds), SETTINGS):
                out = arguments.work / f"{name}-{'busy-' * arguments.busy}{SETTINGS[title]}-{seed}"
                runs[title].append(canary(case, SETTINGS[title], seed, out))
        for title, rounds in runs.items():
            print(f"{name}, {title}: ")
            for key in FIGURES:
                if values := [each[key] for each in rounds if each.get(key) is not None]:
                    print(f"  {key}: median {statistics.median(values):.4g}; {[round(e, 4) for e in values]}")


if __name__ == "__main__":
    main()
