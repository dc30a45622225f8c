"""Arbitrary readings, proposals, signals and calls, with the invariants checked on all that goes out.

The checks know only what was sent in. They share no code with the supervisor.
"""

import math
import random
from collections import Counter

import numpy as np

from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.events import Event
from support.bench import LIMITS, SIGNALS, arm_bench, base_bench, forward, scan
from support.foresight import STILT, finding
from support.samples import MS, targets

WILD = (math.nan, math.inf, -math.inf, 6553.5, -1e300)
TURNS = {"warmup": 0, "block": 0.4, "compare": [], "steps": [{"share": 0.75, "seconds": 1e6}]}
SITE = {
    "topics": SIGNALS,
    "site": LIMITS | {"reading_timeout": 0.3, "heartbeat_timeout": 0.2},
    "canary": TURNS,
}
LIES_DOWN = {"mode": "hold", "kd": 2, "sequence": [{"pose": {"elbow": -1}, "seconds": 0.1}]}
BASE = {
    "fall": {"tilt": 1.0},
    "envelope": {"speed": 0.9},
    "clearance": {"radius": 0.3, "deceleration": 2},
    "safe_command": {"deceleration": [8, 16]},
    "timing": {"slow_sensor_timeout": 0.1, "operator_timeout": 0.1},
    "handover": {"blend": 0.06},
}
ROBOTS = {
    "arm": (arm_bench, {}, {"safe_command": LIES_DOWN, "handover": {"blend": 0.06}}),
    "servos": (arm_bench, {}, {"command": {"type": "float_array", "interface": "position", "timeout": 0.25}}),
    "rehearsed": (arm_bench, {"briefing": Briefing(legs=STILT, not_rehearsed="", has_twin=True)}, {}),
    "shadow": (arm_bench, {"candidate": False}, {"limits": {"command_rate": 100}}),
    "base": (base_bench, {}, BASE | {"limits": {"base_velocity": [1, 0, 2], "command_rate": 10}}),
    "nav2": (base_bench, {"outside": True}, BASE),
}
# One tick and a deadline pass before anything can be seen.
_LATE = 40 * MS


class Storm:
    def __init__(self, folder, kind, seed):
        make, options, robot = ROBOTS[kind]
        self.random, self.seen, self.kind = random.Random(seed), Counter(), kind
        self.bench = bench = make(folder, options=options | {"armed": False, "seed": seed}, **SITE, **robot)
        self.on_base = bench.robot.kind.takes_twist
        bench.world |= {"emergency_stop": [0, 0]}
        self.usual, self.faults = dict(bench.world), {}
        self.position = np.zeros(2)
        # When each input was last heard to be good, and the last value of each signal.
        self.good, self.said = (
            dict.fromkeys([*bench.world, "second button", "odometry"], bench.now),
            dict(self.usual),
        )
        self.buttons = [0, 0]
        self.may_move = self.ever_armed = self.rolled_back = self.was_refused = False
        self.awaits_rehearsal = kind == "rehearsed"
        self.previous = None
        bench.guard._send = self.check

    def _number(self, spread):
        return (
            self.random.choice(WILD) if self.random.random() < 0.3 else self.random.uniform(-spread, spread)
        )

    def _command(self):
        pick = self.random
        if self.on_base:
            return pick.choice([forward(0.0), forward(1.000001), forward(self._number(1.2), self._number(2))])
        return targets(self._number(3), pick.uniform(-1, 1), kp=pick.choice([0, 10, 100, 1000, 2000]))

    def _fault(self, key):
        pick, number = self.random, self._number
        if pick.random() < 0.25 and key not in ("spin", "velocity", "effort"):
            return None
        return {
            "position": lambda: pick.choice([(number(3), 0.0), (), {"elbow": 0.0}]),
            "effort": lambda: (number(30), number(30)),
            "velocity": lambda: pick.choice([(number(20), 0.0), ()]),
            "tilt": lambda: pick.choice([pick.uniform(0, 1.2), (0.0,) * 4, (math.nan,) * 4, [0.0, 0.0]]),
            "spin": lambda: (number(3), 0.0, number(1)),
            "speed": lambda: number(1.2),
            "scan": lambda: pick.choice([scan({0: 0.35}), scan(dict.fromkeys(range(360), math.nan))]),
            "operator": lambda: (number(3), 0.0, number(3)),
            "monitor": lambda: pick.choice(["slow", "imu has stopped"]),
            "candidate": lambda: pick.choice([self._command(), self._command(), "no input: x", "unsure"]),
            "incumbent": self._command,
            "emergency_stop": lambda: pick.choice([[1, 0], [0, 1], [0, None], [None, 0]]),
            "temperature": lambda: pick.choice([75, 95, math.nan, -127]),
            "battery": lambda: pick.choice([0.2, 0.01, math.nan, 85]),
        }.get(key, lambda: 1 - self.usual[key])()

    def _call(self):
        bench, chance = self.bench, self.random.random()
        now = bench.now + 16 * MS
        if chance < 0.2:
            was_moving = bench.status["state"] in ("starting", "driving")
            if bench.arm() is None and not was_moving:
                assert not any(self.buttons), "armed with a button pressed"
                assert not self._blind(), f"armed without {self._blind()}"
                self.may_move = self.ever_armed = True
                self.seen["armings"] += 1
        elif chance < 0.205:
            self.may_move, count = False, self.seen["commands"]
            bench.guard.stop(Event("operator_stop"), now)
            assert self.seen["commands"] > count or not self.ever_armed, "a stop must go out at once"
        elif chance < 0.206 and bench.supervisor.canary:
            self.rolled_back = True
            bench.supervisor.report(Event("operator_rollback"))
        elif chance > 0.98 and self.awaits_rehearsal:
            outcome = self.random.choice([None, "refused", *["passed"] * 6])
            bench.supervisor.hear(finding(outcome))
            self.awaits_rehearsal, self.was_refused = not outcome, outcome == "refused"

    def _note_inputs(self, world, now):
        position, tilt = world["position"], world["tilt"]
        if world["emergency_stop"] is not None:
            for index, (key, value) in enumerate(
                zip(("emergency_stop", "second button"), world["emergency_stop"], strict=True)
            ):
                if value is not None:
                    self.buttons[index], self.good[key] = value, now
        good = {
            "position": isinstance(position, tuple) and bool(position) and abs(position[0]) <= 2.3,
            "tilt": isinstance(tilt, float | list),
            "odometry": world["speed"] is not None,
            "speed": world["speed"] is not None and abs(world["speed"]) < 100,
            "scan": world["scan"] is not None and not np.isnan(world["scan"].ranges).all(),
            "temperature": world["temperature"] in (40, 75),
            "battery": world["battery"] in (0.9, 0.2),
            "permit": world["permit"] == 1,
            "monitor": world["monitor"] is not None,
            "incumbent": world["incumbent"] is not None
            and 0.01 <= np.abs(world["incumbent"]).max() < math.inf,
        }
        self.good |= {key: now for key, is_good in good.items() if is_good}
        self.said |= {key: value for key, value in world.items() if value is not None}

    def _older_than(self, limits):
        return [
            key for key, seconds in limits.items() if self.bench.now - self.good[key] > seconds * 1e9 + _LATE
        ]

    def _blind(self):
        limits = {
            "tilt": 0.1,
            "odometry" if self.on_base else "position": 0.1,
            "temperature": 0.3,
            "battery": 0.3,
        }
        # A button counts once it has been heard for a while.
        buttons = {"emergency_stop": 0.2, "second button": 0.2} if self.bench.ticks > 15 else {}
        return self._older_than(limits | buttons)

    def _check_limits(self, applied):
        command, source, before = applied.command, applied.source, self.previous
        assert np.isfinite(command).all()
        if self.on_base:
            assert (np.abs(command) <= (1, 0, 2)).all()
            if source == "stop" and before is not None:
                assert (np.abs(command) <= np.abs(before)).all(), "a stop must not speed up"
            if self.kind == "base" and before is not None:
                assert abs(command[0]) <= abs(before[0]) + 0.2 + 1e-9, "too large a step"
            return
        assert (np.abs(command).T <= (2.5, 10, 20, 1000, 100)).all()
        position = self.bench.guard.hub.state.joint_position
        if self.kind != "servos":
            velocity = np.nan_to_num(self.bench.guard.hub.state.joint_velocity)
            pull = np.nan_to_num(command[3] * (command[0] - position))
            torque = pull - command[4] * velocity
            # A target on its limit cannot be drawn any nearer to a joint that is beyond it.
            allowed = (np.minimum(np.abs(torque), np.abs(pull)) <= 20 + 1e-6) | (np.abs(position) > 2.5)
            assert allowed.all(), "too much torque"
        elif before is not None and source != "stop":
            nearer = np.abs(command[0] - position) <= np.abs(before[0] - position) + 0.2 + 1e-9
            assert nearer.all(), "too large a step"

    def check(self, applied):
        bench, source = self.bench, applied.source
        self.seen[source] += 1
        if source == "stop":
            self.may_move = False
        assert self.may_move or source == "stop", "moved without being armed"
        if applied.command is None:
            return
        self.seen["commands"] += 1
        assert self.ever_armed, "a command before the first arming"
        self._check_limits(applied)
        self.previous = applied.command
        assert source == "stop" or not self._blind(), f"moved without {self._blind()}"
        if source == "candidate":
            assert bench.supervisor.canary, "in shadow no path leads from the candidate to the robot"
            assert not self.rolled_back, "authority came back"
            assert not self.awaits_rehearsal, "it drove before its rehearsal"
            assert not self.was_refused, "it drove after a refusal"
            limits = {"permit": -0.04, "monitor": 2} | ({"scan": 0.1, "speed": 0.1} if self.on_base else {})
            if self.said["permit"]:
                limits["permit"] = 0.2
            unknown = self._older_than(limits | ({"incumbent": 0.1} if bench.outside else {}))
            assert not unknown, f"the candidate drove without {unknown}"
            assert self.said["intervention"] == self.said["protective_stop"] == 0
            assert self.said["temperature"] not in (75, 95)
            assert self.said["battery"] not in (0.2, 0.01)
            assert not bench.outside or np.abs(self.said["incumbent"]).max() >= 0.01

    def step(self):
        bench, pick = self.bench, self.random
        self.faults = {key: (value, left - 1) for key, (value, left) in self.faults.items() if left > 1}
        # The buttons are left alone until both have been heard to repeat.
        if pick.random() < 0.08 and bench.ticks > 15:
            key = pick.choice(list(self.usual))
            self.faults[key] = self._fault(key), pick.choice([1, 1, 1, 2, 5, 12, 30])
        if not self.on_base and self.previous is not None:
            self.position += (self.previous[0] - self.position).clip(-0.15, 0.15)
        world = self.usual | {"position": tuple(self.position.tolist())}
        world |= {key: value for key, (value, _) in self.faults.items()}
        self._note_inputs(world, bench.now + bench.period)
        bench.tick(**world)
        status = bench.status
        if any(self.buttons):
            assert status["state"] == "stopped", "an emergency stop is at once"
        assert status["rollback"] or not self.rolled_back, "a rollback is for good"
        self.rolled_back = bool(status["rollback"])
        self.may_move &= status["state"] in ("starting", "driving")
        self._call()

    def run(self, steps):
        for _ in range(steps):
            self.step()
        self.seen.update(each.trigger for each in self.bench.supervisor.log.since(0))
        return self.seen
