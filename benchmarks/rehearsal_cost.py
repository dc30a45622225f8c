"""What a rehearsal costs: processor time, waiting time, and deadlines of the control loop beside it.

    ./run exec python benchmarks/rehearsal_cost.py go2|balancer|g1 ... [--rounds N] [--work DIR]

Canaries in wall time, with and without a rehearsal in turn. It needs an idle computer. Each is kept in DIR.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from canary_cases import Case, File, case_of

from sim2real_ros.files.storage import write_json

SETTINGS = {"rehearsed": "required", "not rehearsed": "never"}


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
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("robots", nargs="+", choices=["go2", "balancer", "g1"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-rehearsal-cost"))
    arguments = parser.parse_args()
    for name in arguments.robots:
        case, runs = case_of(name, arguments.work), {title: list[File]() for title in SETTINGS}
        for seed in range(10000, 10000 + arguments.rounds):
            for title, rehearsal in SETTINGS.items():
                runs[title].append(
                    canary(case, rehearsal, seed, arguments.work / f"{name}-{rehearsal}-{seed}")
                )
        for title, rounds in runs.items():
            print(f"{name}, {title}: ")
            for key in (
                "rehearsal_seconds",
                "full_authority_after",
                "missed_deadlines",
                "latency_p99",
                "rollbacks",
            ):
                if values := [each[key] for each in rounds if each.get(key) is not None]:
                    print(f"  {key}: median {statistics.median(values):.4g}; {[round(e, 4) for e in values]}")


if __name__ == "__main__":
    main()
