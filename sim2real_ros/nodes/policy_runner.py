"""Sensors in, proposals out."""

import time
from collections.abc import Callable

from rclpy.node import Node
from std_msgs.msg import String

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.parameters import Parameter
from sim2real_ros.files.times import utc_now
from sim2real_ros.loop.barrier import APPLIED, Barrier
from sim2real_ros.loop.runner import Runner
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.metrics.records.nodes import RunnerRecord
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT, Applied, parse_velocity
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros.channel.runner_end import Proposer
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.inputs import Inputs
from sim2real_ros.ros.parameters import FIXED_COMMAND, LOCAL_CHANNEL, TRUST
from sim2real_ros.ros.process.control_node import ControlNode, ControlParameters
from sim2real_ros.ros.stage_node import ERROR, OK, WARN, Diagnosis
from sim2real_ros.wire import cdr

# Of the deadline, for a policy that is quick enough to wait on standby until the supervisor calls for it.
_QUICK = 4
# By then the policy that drives has run, and its command has gone out.
_STANDBY_WAIT, _COPY_WAIT = SECOND // 1000, SECOND // 500
# After a sleep, a model as quick as this spends most of its time on fetching its weights from memory.
_WORTH_WARMING = SECOND // 1000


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


class PolicyRunner(ControlNode):
    NAME = "policy_runner"
    SLEEPS_WHEN_IDLE = True

    class Parameters(ControlParameters):
        command = FIXED_COMMAND
        trust = TRUST
        local_channel = LOCAL_CHANNEL
        policy = Parameter("", "The policy's contract or bundle, or a shipped name.")
        bundle_sha256 = Parameter("", "If given, no other bundle is loaded.")
        admit_to = Parameter("canary", "With `trust`: its stage, or `fallback` or `incumbent`.")
        has_authority = Parameter(True, "With `trust`: it needs the two approvals too.")
        role = Parameter(CANDIDATE, "`incumbent` or `candidate`; proposals go to ROLE/proposal.")
        plays_on = Parameter(False, "A tracker's clip goes on while the other policy drives.")
        prompt = Parameter("", "The scenario's, in place of the contract's, until `topics.prompt` has one.")
        inference_time = Parameter(0.0, "In a simulation, the mean seconds that a chunk takes.")
        inference_jitter = Parameter(0.0, "Their standard deviation.")
        seed = Parameter(0, "Seeds those.")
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
            robot,
            policy,
            self.period,
            fixed,
            self.ros_time,
            settings.role,
            settings.plays_on,
            not self.lockstep,
        )
        policy.prompt = settings.prompt or None
        if self._runner.chunks:
            self._runner.chunks.slow_down(settings.inference_time, settings.inference_jitter, settings.seed)
        if policy.contract.prompt and not self.lockstep:
            Feed(self.loop, String, robot.settings.topics.prompt, self._on_prompt, Wants.LATEST, wakes=False)
        hub = self._runner.hub
        self._ticker = Ticker(hub, robot.pace, self.period)
        self._barrier = Barrier((*hub.sensors, APPLIED))
        self._barrier.put(APPLIED, self.period, None, 0)
        self._proposer = Proposer(self, robot, settings.role, settings.local_channel)
        self._quick = robot.deadline(self.period) // _QUICK
        # The last tick's stamp, and until when this runner sleeps unless it is called.
        self._stamp = self._on_call_until = 0
        self._warms_up = False
        self._too_early: list[Applied] = []
        self._inputs = Inputs(self, robot, hub)
        self._inputs.sensors(hub.sensors, self._barrier.collect if self.lockstep else self._ticker.add)
        self._inputs.applied(self._on_applied, wakes=self.lockstep)

    def _on_prompt(self, data: bytes, _arrival: int) -> None:
        self._runner.policy.prompt = cdr.read_string(data).strip()

    def _on_applied(self, applied: Applied, arrival: int) -> None:
        if self.lockstep:
            self._barrier.put(APPLIED, applied.stamp + self.period, applied, arrival)
        elif self._ticker.answered_by(applied.stamp):
            # A standby runs after the tick's command has gone, which is not yet its last action.
            self._too_early = [applied]
        else:
            self._hear_the_early()
            self._runner.hear(applied)

    def _hear_the_early(self) -> None:
        if self._too_early:
            self._runner.hear(self._too_early.pop())

    def _is_called(self) -> bool:
        called = self._proposer.called
        return bool(called) and abs(called - self._stamp) > self.period // 2

    def _step_in_wall_time(self, now: int) -> int | None:
        ticker, proposer, runner = self._ticker, self._proposer, self._runner
        # A standby lets the policy that drives have the processor first.
        if runner.stands_by and not self._is_called():
            turn_at = ticker.observed_at + min(self.period // 5, _STANDBY_WAIT)
            if now < turn_at and ticker.wake_at():
                return turn_at
        if (due := ticker.due(now)) is not None:
            proposer.send(runner.tick(due, now))
            # A slow policy is quick on the ticks between its own.
            self._stamp, took = due, max(time.monotonic_ns() - now, runner.policy.inference_time())
            self._warms_up = took < _WORTH_WARMING < self.period // 8 and not self.settings.niceness
            self._hear_the_early()
            waits = runner.stands_by and proposer.is_local and took < self._quick
            self._on_call_until = ticker.observed_at + self.period * 5 // 4 if waits else 0
        if proposer.holds_a_copy:
            copy_at = proposer.sent_at + min(self.period // 5, _COPY_WAIT)
            if now < copy_at and not runner.stands_by:
                return copy_at
            proposer.publish_copy()
            self.rested_at = now
        elif due is not None:
            self.rested_at = now
        return self._get_ready(now)

    def _get_ready(self, now: int) -> int | None:
        """Shortly before a tick, the policy that drives takes each sensor as it comes."""
        ticker, loop, drives = self._ticker, self.loop, not self._runner.stands_by
        wake_at, is_near = ticker.wake_at(), now >= ticker.expected
        loop.attentive = wake_at is not None or (drives and is_near)
        loop.dozing = wake_at is None and now < ticker.quiet_until
        if wake_at is None and not is_near and (drives or (loop.dozing and not self._on_call_until)):
            return ticker.expected
        if wake_at is None and drives and self._warms_up:
            self._warms_up = False
            self._runner.warm_cache()
            self._proposer.warm_cache(self._runner.policy.actuator.template)
        return wake_at

    def wait(self, timeout: int) -> None:
        proposer, left = self._proposer, self._on_call_until - time.monotonic_ns()
        if proposer.holds_a_copy:
            time.sleep(max(timeout, 0) / SECOND)
            return
        if left > 0 and proposer.is_local and not (self._is_called() or self._ticker.wake_at()):
            proposer.wait_for_call(min(timeout, left))
            timeout = 0
        else:
            self._on_call_until, self.loop.dozing = 0, self.loop.dozing and not self._on_call_until
        self.loop.turn(timeout)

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
            self._proposer.send(runner.tick(stamp, stamp))
            self._proposer.publish_copy()
        return None

    def diagnose(self, now: int) -> Diagnosis:
        runner = self._runner
        counts = {"proposals": runner.proposals, "abstentions": runner.abstentions}
        estimates = {f"estimated_{name}": value for name, value in runner.estimates().items()}
        channel = "local" if self._proposer.is_local else "dds"
        values = {"policy": runner.policy.name, "channel": channel} | counts | estimates
        if mismatch := self._inputs.mismatch():
            return Diagnosis(ERROR, mismatch, values)
        note = (None if self.lockstep else runner.hub.stale(now)) or runner.last_note
        return Diagnosis(WARN if note else OK, f"not proposing: {note}" if note else "proposing", values)

    def record(self) -> RunnerRecord:
        return self._runner.record()


main = PolicyRunner.main
if __name__ == "__main__":
    raise SystemExit(main())
