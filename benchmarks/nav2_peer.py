"""amr/v1 in shadow and canary beside a peer that behaves as Nav2 does, with the shipped robot's time-outs.

    ./run exec python benchmarks/nav2_peer.py [--work DIR] [--rounds N]

Each round is a shadow run, a canary with a cancel at speed, and a canary with the shipped schedule.
"""

import os
import random
import sys
from functools import partial
from pathlib import Path

from rounds import kept, parser_for

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))

from sim2real_ros.stages.domain import WAYS_OUT, PrivateDomain
from support.commands import interrupt, until
from support.nav2 import Nav2, robot_file_lines
from support.nav2_runs import POSTS, amr, cancel_at_speed, running, shadow
from support.peers import Peer
from support.recordings import shipped_robot


def shadowed(folder: Path, goal: complex, stamped: bool) -> dict[str, object]:
    with Nav2(stamped=stamped, posts=POSTS) as nav2, Peer(namespace=nav2.namespace) as peer:
        _, result = shadow(folder / "shadow", amr(folder, stamped), nav2, peer, goal)
    return {
        "verdict": result["verdict"],
        "pairs": result["shadow"]["pairs"],
        "missed": result["shadow"]["missed"],
    }


def driven(folder: Path, goal: complex, stamped: bool, cancel_at: float | None) -> dict[str, object]:
    robot = amr(folder, stamped) if cancel_at else shipped_robot(folder, "amr", **robot_file_lines(stamped))
    out, figures = folder / ("cancel" if cancel_at else "canary"), {}
    os.environ["XDG_STATE_HOME"] = f"{out}-state"
    with (
        Nav2("cmd_vel_supervised", stamped, POSTS) as nav2,
        Peer(namespace=nav2.namespace) as peer,
        running(out, "canary", robot, nav2, "--bench") as process,
    ):
        peer.arm()
        nav2.go(goal)
        if cancel_at:
            figures = dict(
                zip(("speed", "metres", "braking"), cancel_at_speed(nav2, peer, cancel_at), strict=True)
            )
            nav2.go(goal)
        until(lambda: nav2.reached)
        miss = abs(nav2.place - goal)
        while not cancel_at and nav2.reached < 12 and process.poll() is None and not _decided(peer):
            before = nav2.reached
            nav2.go(0j if before % 2 else goal)
            until(lambda before=before: nav2.reached > before or process.poll() is not None)
        _, result = interrupt(process, out)
    summary = {
        "verdict": result["verdict"],
        "rollback": result["metrics"]["rollbacks"],
        "goals": nav2.reached,
    }
    return figures | summary | {"miss": miss, "candidate_seconds": result["metrics"]["candidate_seconds"]}


def _decided(peer: Peer) -> bool:
    status = peer.ask("status")
    return bool(status["rollback"] or status["canary"]["completed"])


def main() -> int:
    parser = parser_for(__doc__, "nav2-peer")
    parser.add_argument("--rounds", type=int, default=5)
    arguments, domain, good = parser.parse_args(), PrivateDomain(), True
    for name in WAYS_OUT:
        os.environ.pop(name, None)
    os.environ.update(ROS_DOMAIN_ID=str(domain.number), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    for number in range(arguments.rounds):
        draw, folder, stamped = random.Random(number), arguments.work / str(number), bool(number % 2)
        goal = complex(draw.uniform(8, 10), draw.uniform(-0.5, 0.5))
        watched = kept(folder / "shadow.json", partial(shadowed, folder, goal, stamped))
        cancel = kept(folder / "cancel.json", partial(driven, folder, goal, stamped, draw.uniform(0.6, 1.3)))
        canary = kept(folder / "canary.json", partial(driven, folder, goal, stamped, None))
        print(f"{number}: shadow {watched}\n   cancel {cancel}\n   canary {canary}", flush=True)
        good &= watched["verdict"] == canary["verdict"] == "pass" and not cancel["rollback"]
        good &= cancel["metres"] <= cancel["braking"] + 0.1 * cancel["speed"]
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
