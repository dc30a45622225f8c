"""A canary on real processes, beside an outside base."""

import contextlib
import math

import numpy as np
from geometry_msgs.msg import Twist
from onnx import helper
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header

from support.commands import nodes_of, stage, until
from support.files import rover_file, rover_policy, write_model, write_yaml
from support.peers import Rover

OLD, NEW = 0.25, 0.375
ALWAYS = {"warmup": 0, "block": 0.2, "compare": [], "steps": [{"share": 1, "seconds": 999}]}


def poisonable(folder, name, speed, axis):
    """It gives NaN once the operator asks for something on `axis`."""
    path = rover_policy(folder, name, speed)
    steps = [("MatMul", "obs pick", "minus"), ("Sqrt", "minus", "root"), ("Add", "root speed", "action")]
    nodes = [helper.make_node(operator, inputs.split(), [output]) for operator, inputs, output in steps]
    write_model(
        folder / f"{name}.onnx",
        nodes,
        {"obs": [1, 3]},
        {"action": [1, 3]},
        pick=-np.outer(np.eye(3)[axis], [1, 1, 1]),
        speed=[speed, 0, 0],
    )
    path.write_text(path.read_text().replace("linear_velocity", "command"))
    return path


class Floor:
    """A canary in which the candidate drives an outside base, on sim time."""

    def __init__(self, folder, peer, channel="local"):
        self.folder, self.peer, self.rover, self.channel = folder, peer, Rover(peer), channel
        self.parameters = {"/**": {"use_sim_time": True, "local_channel": channel == "local"}}
        self.diagnostics = peer.diagnostics()
        self.order, self.time, self.step, self.stamp = Twist(), 1000 * 10**9, 5 * 10**7, None
        self.rover.stamp = lambda: self.stamp or self._clock(0).clock
        peer.repeat(Clock, "/clock", lambda: self._clock(self.step))
        peer.repeat(Twist, "cmd_vel", lambda: self.order)
        self.heartbeats = peer.heard(Header, "canary_supervisor/heartbeat")

    def _clock(self, step):
        self.time += step
        message = Clock()
        message.clock.sec, message.clock.nanosec = divmod(self.time, 10**9)
        return message

    @contextlib.contextmanager
    def running(self, options=None, armed=True, comment="", **robot):
        folder = self.folder
        files = [
            "--robot",
            rover_file(folder, canary=ALWAYS, **robot),
            "--policy",
            poisonable(folder, "new", NEW, 0),
        ]
        files[-1].write_text(files[-1].read_text() + comment)
        files += ["--incumbent", poisonable(folder, "old", OLD, 2)]
        files += [
            "--params-file",
            write_yaml(folder / "p.yaml", {k: {"ros__parameters": e} for k, e in self.parameters.items()}),
        ]
        with stage(
            folder / "out", "canary", "--bench", "--namespace", self.peer.namespace, *files, **(options or {})
        ) as self.process:
            if armed:
                self.peer.arm()
                until(lambda: self.rover.speeds[-1:] == [NEW])
                until(lambda: self.channel in (self.channel_of("incumbent"), None))
                until(lambda: self.channel in (self.channel_of("candidate"), None))
            yield self
        assert set(self.rover.speeds) <= {0, OLD, NEW}
        assert all(math.isfinite(each.linear.y + each.angular.z) for each in self.rover.commands)

    def channel_of(self, role):
        status = self.diagnostics.get(f"{role}_runner")
        return {each.key: each.value for each in status.values}["channel"] if status else "unheard"

    def node(self, name):
        return until(lambda: nodes_of(self.process).get(name))

    def ends(self, kind, trigger):
        assert until(lambda: self.peer.ask("status")[kind])["trigger"] == trigger
        until(lambda: self.rover.speeds[-1] == (OLD if kind == "rollback" else 0))

    def candidate_stays_out(self):
        before = len(self.rover.commands)
        self.peer.arm()
        until(lambda: self.rover.speeds[before:].count(OLD) > 10)
        assert NEW not in self.rover.speeds[before:]
