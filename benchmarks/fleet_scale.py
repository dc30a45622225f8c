"""The coordinator's cost for a whole rollout over 20 sites, with a tenth of the robots and with all.

    ./run exec python benchmarks/fleet_scale.py [--robots N] [--rounds N] [--work DIR]

The robots are simulated, and report once a second. The signatures and the ledger are real.
A decision is the answer to one report, and the waves' own cost is spread over them.
"""

import shutil
import sys
import time
from pathlib import Path

from msgspec.structs import replace
from rounds import interleaved, median_of, parser_for

from sim2real_ros.release.fleet.messages import Chunk, Report

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.releases import Site

SITES = 20
CLASSES = ["lab"] + ["pilot"] * 3 + ["production"] * 16


def roll_out(folder: Path, count: int) -> dict[str, float]:
    shutil.rmtree(folder, ignore_errors=True)
    site, each = Site(folder), count // SITES
    site.approved("new")
    sites = [
        {"name": f"s{i}", "class": kind, "risk": i, "risk_budget": each / 5}
        | {"robots": [{"namespace": f"s{i}/r{j}"} for j in range(each)]}
        for i, kind in enumerate(CLASSES)
    ]
    site.fleet_file(sites=sites, first_wave=max(1, count // 200))
    rollout, old, new = site.coordinator("new"), "0" * 64, site.digest("new")
    robots = [
        Report(robot=e, challenge="c", state="idle", running=old, last_good=old)
        for e in rollout.fleet.members
    ]
    steps = {
        "idle": {"state": "receiving", "rollout": rollout.progress.rollout, "bundle": new},
        "receiving": {"state": "passed", "running": new, "standby": old},
        "passed": {"state": "kept", "last_good": new, "standby": None},
    }
    spent, now = 0.0, 0
    while any(report.state != "kept" for report in robots):
        now, began = now + 1, time.perf_counter()
        answers = [rollout.receive(report, now) for report in robots]
        rollout.tick(now)
        spent += time.perf_counter() - began
        assert all(
            isinstance(a, Chunk) == (r.state == "receiving") for r, a in zip(robots, answers, strict=True)
        )
        robots = [replace(r, **steps[r.state]) if a else r for r, a in zip(robots, answers, strict=True)]
    return {"seconds": spent, "decisions": now * count, "waves": len(rollout.fleet.waves)}


def main() -> None:
    parser = parser_for(__doc__, "fleet-scale")
    parser.add_argument("--robots", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    sizes = {"tenth": max(arguments.robots // 10, 5 * SITES), "all": arguments.robots}
    measures = {name: lambda n=n: roll_out(arguments.work / "site", n) for name, n in sizes.items()}
    rounds = interleaved(arguments.work, arguments.rounds, measures)
    for name, count in sizes.items():
        each = median_of(rounds, lambda e, name=name: e[name]["seconds"] / e[name]["decisions"])
        print(f"{count} robots in {rounds[0][name]['waves']} waves: {each * 1e6:.0f} µs per decision")
    ratio = median_of(rounds, lambda each: each["all"]["seconds"] / each["tenth"]["seconds"])
    print(f"the whole rollout costs {ratio:.1f} times as much")


if __name__ == "__main__":
    main()
