"""Sensors in, proposals out."""

from collections.abc import Callable

from rclpy.node import Node
from sensor_msgs.msg import JointState

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import Parameter
from sim2real_ros.files.times import utc_now
from sim2real_ros.loop.barrier import APPLIED, Barrier
from sim2real_ros.loop.monitor import proposal_topic
from sim2real_ros.loop.runner import Runner
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.metrics.records.nodes import RunnerRecord
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Applied, parse_velocity
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.parameters import FIXED_COMMAND, TRUST, CommonParameters
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis, StageNode
from sim2real_ros.wire.commands import TargetsCodec

_STANDBY_WAIT = SECOND // 1000


def _admission(settings: "PolicyRunner.Parameters", robot: Robot) -> Callable[[Bundle], None] | None:
    def check(bundle: Bundle) -> None:
        if settings.bundle_sha256 not in ("", bundle.sha256):
            raise InputError(f"{bundle.path} has changed since the stage read it. Start the stage again.")
        if settings.trust:
            # Imported here, as a runner with nothing to verify need not load the cryptography.
            from sim2real_ros.release.admission import admit
            from sim2real_ros.release.trust import Trust

            trust = Trust(settings.path("trust"))
            admit(bundle, robot, trust, settings.admit_to, settings.has_authority, utc_now())

    return check if settings.trust or settings.bundle_sha256 else None


class PolicyRunner(StageNode):
    NAME = "policy_runner"

    class Parameters(CommonParameters):
        command = FIXED_COMMAND
        trust = TRUST
        policy = Parameter("", "The policy's contract or bundle, or a shipped name.")
        bundle_sha256 = Parameter("", "If given, no other bundle is loaded.")
        admit_to = Parameter("canary", "With `trust`: its stage, or `fallback` or `incumbent`.")
        has_authority = Parameter(True, "With `trust`: it needs the two approvals too.")
        role = Parameter(CANDIDATE, "`incumbent` or `candidate`; proposals go to ROLE/proposal.")
        plays_on = Parameter(False, "A tracker's clip goes on while the other policy drives.")
        rate = Parameter(0.0, "Ticks per second, the same for every node of a stage. 0: the policy's.")

    def __init__(self, node: Node, settings: Parameters) -> None:
        if settings.role not in (INCUMBENT, CANDIDATE):
            raise InputError(f"The parameter `role` is `{settings.role}`. Give incumbent or candidate.")
        if not settings.policy:
            raise InputError("The parameter `policy` is empty. Name a policy's contract.")
        robot = settings.load_robot()
        policy = load_policy(settings.policy, robot, _admission(settings, robot))
        super().__init__(node, settings, settings.rate or policy.contract.rate)
        fixed = parse_velocity(settings.command, "command")
        self._runner = Runner(
            robot, policy, self.period, fixed, self.ros_time, settings.role, settings.plays_on
        )
        hub = self._runner.hub
        self._ticker = Ticker(hub, robot.pace, self.period)
        self._barrier = Barrier((*hub.sensors, APPLIED))
        self._barrier.put(APPLIED, self.period, None, 0)
        self._codec = TargetsCodec(robot)
        self._publisher = node.create_publisher(JointState, proposal_topic(settings.role), self.qos)
        self._inputs = Inputs(self, robot)
        self._inputs.sensors(hub.sensors, self._barrier.collect if self.lockstep else self._ticker.add)
        self._inputs.applied(self._on_applied, wakes=self.lockstep)

    def _on_applied(self, applied: Applied, arrival: int) -> None:
        if self.lockstep:
            self._barrier.put(APPLIED, applied.stamp + self.period, applied, arrival)
        else:
            self._runner.hear(applied)

    def _step_in_wall_time(self, now: int) -> int | None:
        ticker = self._ticker
        # A standby lets the policy that drives have the processor first.
        turn_at = ticker.observed_at + min(self.period // 5, _STANDBY_WAIT) * self._runner.stands_by
        if now < turn_at:
            return turn_at
        if (due := ticker.due(now)) is not None:
            self._publisher.publish(self._codec.write(*self._runner.tick(due, now)))
        # The policy that drives takes each sensor as it comes, and so is awake when the pacing one does.
        self.loop.attentive = ticker.wake_at() is not None or not self._runner.stands_by
        return ticker.wake_at()

    def step(self, now: int) -> int | None:
        runner = self._runner
        if not self.lockstep:
            return self._step_in_wall_time(now)
        while tick := self._barrier.take(now):
            stamp, items = tick
            if items[APPLIED]:
                runner.hear(items[APPLIED])
            for sensor in runner.hub.sensors:
                runner.hub.add(sensor, items[sensor], stamp)
            self._publisher.publish(self._codec.write(*runner.tick(stamp, stamp)))
        return None

    def diagnose(self, now: int) -> Diagnosis:
        runner = self._runner
        counts = {"proposals": runner.proposals, "abstentions": runner.abstentions}
        estimates = {f"estimated_{name}": value for name, value in runner.estimates().items()}
        values = {"policy": runner.policy.name} | counts | estimates
        if mismatch := self._inputs.mismatch():
            return Diagnosis(ERROR, mismatch, values)
        note = (None if self.lockstep else runner.hub.stale(now)) or runner.last_note
        return Diagnosis(WARN if note else OK, f"not proposing: {note}" if note else "proposing", values)

    def record(self) -> RunnerRecord:
        return self._runner.record()


main = PolicyRunner.main
if __name__ == "__main__":
    raise SystemExit(main())
