"""Measures the robot and rehearses the candidate in a twin. It publishes no command."""

import os
from functools import partial

from rclpy.node import Node
from std_msgs.msg import Header

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import Parameter
from sim2real_ros.loop.barrier import APPLIED, Barrier
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.metrics.records import to_json
from sim2real_ros.metrics.records.rehearsal import Finding, RehearserRecord
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, parse_velocity
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import Sample
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.loop_topics import FINDING_TOPIC, tick_acknowledger
from sim2real_ros.ros.parameters import BRIEFING, FIXED_COMMAND, CommonParameters
from sim2real_ros.ros.stage_node import OK, Diagnosis, StageNode
from sim2real_ros.supervision.canary.briefing import read_briefing
from sim2real_ros.twin.rehearsal.rehearser import Rehearser
from sim2real_ros.wire import cdr

_NICENESS = 10


class Rehearsal(StageNode):
    NAME = "rehearsal"
    SLEEPS_WHEN_IDLE = True

    class Parameters(CommonParameters):
        command = FIXED_COMMAND
        briefing = BRIEFING
        policy = Parameter("", "The candidate's contract or bundle, or a shipped name.")
        incumbent = Parameter("", "The same for the incumbent.")
        bundle_sha256 = Parameter([""], "If given, no other bundles are loaded.")
        seed = Parameter(0, "Seeds the conditions and the noise of the runs.")

    settings: Parameters

    def __init__(self, node: Node, settings: Parameters) -> None:
        super().__init__(node, settings)
        robot, fixed = settings.load_robot(), parse_velocity(settings.command, "command")
        briefing = read_briefing(settings.briefing)
        rehearser = Rehearser(robot, self._load, self.period, briefing, settings.seed, fixed, self.ros_time)
        self._rehearser, self._ticker = rehearser, Ticker(rehearser.hub, robot.pace, self.period)
        self._barrier = Barrier((*rehearser.hub.sensors, APPLIED))
        self._findings = node.create_publisher(Header, FINDING_TOPIC, self.reliable)
        self._stamp, self._last = 0, "nothing has been rehearsed yet"
        inputs = Inputs(self, robot, rehearser.hub)
        if self.lockstep:
            self._acknowledge = tick_acknowledger(self)
            inputs.sensors(rehearser.hub.sensors, self._barrier.collect)
            inputs.applied(partial(self._barrier.collect, APPLIED))
        else:
            # Read in batches, to leave the cores to the nodes that drive.
            inputs.sensors(rehearser.hub.sensors, self._on_sample, wakes=False)
            inputs.applied(lambda applied, _: rehearser.hear(applied), wakes=False)
            # For this thread alone. A starved thread of DDS can hold a lock that the control loop waits for.
            os.nice(_NICENESS)

    def _load(self, role: str, robot: Robot) -> Policy:
        references = {CANDIDATE: self.settings.policy, INCUMBENT: self.settings.incumbent}
        policy, verified = (
            load_policy(references[role], robot),
            list(filter(None, self.settings.bundle_sha256)),
        )
        if policy.bundle and verified and policy.bundle.sha256 not in verified:
            raise InputError(f"{policy.path} has changed since the stage read it. Start the stage again.")
        return policy

    def _on_sample(self, sensor: str, sample: Sample, arrival: int) -> None:
        self._observe(arrival)
        self._ticker.add(sensor, sample, arrival)
        self._observe(arrival)

    def _observe(self, now: int) -> None:
        if (stamp := self._ticker.due(now)) is not None:
            self._rehearser.observe(stamp, self._ticker.observed_at)

    def _tell(self, stamp: int, finding: Finding | None) -> None:
        self._findings.publish(cdr.write_header(stamp, to_json(finding) if finding else ""))
        if finding and finding.rehearsal:
            self._last = f"{finding.rehearsal.outcome}: {finding.rehearsal.text}"

    def step(self, now: int) -> int | None:
        rehearser = self._rehearser
        if not self.lockstep:
            if finding := rehearser.step():
                self._tell(self.ros_time(), finding)
        elif rehearser.busy:
            finding = rehearser.step()
            # The supervisor waits for an answer to every tick. The plant must know that nobody hangs.
            self._acknowledge(self._stamp) if rehearser.busy else self._tell(self._stamp, finding)
        else:
            while not rehearser.busy and (tick := self._barrier.take(now)):
                self._stamp, items = tick
                rehearser.lockstep_tick(self._stamp, items, items[APPLIED])
                if not rehearser.busy:
                    self._tell(self._stamp, None)
        return now if rehearser.busy else None

    def diagnose(self, now: int) -> Diagnosis:
        return Diagnosis(OK, "working" if self._rehearser.busy else self._last)

    def record(self) -> RehearserRecord:
        return self._rehearser.record()


main = Rehearsal.main
if __name__ == "__main__":
    raise SystemExit(main())
