"""amr/v1 beside the Nav2 peer, for the tests and for benchmarks/nav2_peer.py."""

import time

from support.commands import interrupt, stage, until
from support.files import ROVER
from support.nav2 import BRAKING, robot_file_lines
from support.recordings import shipped_robot

POSTS = [(complex(3.0, 1.4), 0.3), (complex(6.0, -1.6), 0.3)]
# The candidate has nearly all of the time, so that a cancel finds it driving.
CANARY = {"warmup": 0.3, "compare": [], "steps": [{"share": 1, "seconds": 600}]}


def amr(folder, stamped=False, patient=False):
    """The shipped robot, with the manual's lines. A `patient` one is for a busy computer."""
    keys = robot_file_lines(stamped) | {"canary": CANARY}
    if patient:
        keys |= {"timing": ROVER["timing"], "budgets": ROVER["budgets"], "tf": keys["tf"] | {"timeout": 2}}
    return shipped_robot(folder, "amr", **keys)


def running(out, name, robot, nav2, *words):
    return stage(out, name, "--robot", robot, "--policy", "amr/v1", "--namespace", nav2.namespace, *words)


def cancel_at_speed(nav2, peer, speed=0.8):
    """The speed at the cancel, the metres after it, and the metres that braking from that speed takes."""
    until(lambda: peer.ask("status")["authority"] == "candidate" and nav2.velocity[0] > speed)
    at_cancel, before = nav2.cancel()
    until(lambda: not nav2.velocity.any())
    # Longer than the smoother takes to fall silent.
    time.sleep(1.2)
    return at_cancel, nav2.travelled - before, at_cancel**2 / (2 * BRAKING)


def shadow(out, robot, nav2, peer, goal):
    with running(out, "shadow", robot, nav2) as process:
        heard = peer.diagnostics()
        until(lambda: {"candidate_runner", "shadow_comparator", "motion_recorder"} <= heard.keys())
        nav2.go(goal)
        until(lambda: nav2.reached)
        return interrupt(process, out)
