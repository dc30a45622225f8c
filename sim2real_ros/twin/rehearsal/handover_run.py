"""One closed-loop run of the planned handover in the twin, from the robot's present state."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing

import numpy as np
from msgspec import convert
from msgspec.structs import replace

from sim2real_ros.files.schema import Vector
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.metrics.records.rehearsal import (
    COMPLETED,
    FELL,
    LEFT_ENVELOPE,
    ROLLED_BACK,
    UNFINISHED,
    Ending,
)
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, Applied, Proposal
from sim2real_ros.robot.description import Robot, with_fitted, with_overlay
from sim2real_ros.robot.samples import TwistSample
from sim2real_ros.robot.settings import CanaryStep, Site, Topics
from sim2real_ros.robot.settings import Envelope as Limits
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.sim.engines import FAST_ENGINE
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.perturbations import KIND_OF, Perturbations
from sim2real_ros.sim.scenario.scenario_file import Scenario, StartState, VelocityCommand
from sim2real_ros.supervision.canary.briefing import Briefing
from sim2real_ros.supervision.canary.envelope import Envelope, share_of_limit
from sim2real_ros.supervision.canary.grades import graded_seconds
from sim2real_ros.supervision.events import Event
from sim2real_ros.supervision.supervisor import Supervisor
from sim2real_ros.twin.rehearsal.recent import Tick, attitude

# In seconds. The incumbent first drives alone, while the error in the first state dies down.
_LEAD, _FULL_AUTHORITY, _OF_A_CLIP, _PROBE = 0.8, 3.0, 10.0, 1.5
# The envelope was not made for a probe's command, so each limit counts as this many times wider.
_WIDER_IN_A_PROBE = 2.0
# The seconds in which the command changes to a probe. A step would trip a good humanoid.
_INTO_A_PROBE = 0.4
# For the random start of the first turn, and for pauses.
_SPARE = 1.0
_LONGEST_GRADES = 12.0
_TICKS_AT_A_TIME = 25


def twin_of(robot: Robot) -> Robot:
    """On a flat floor with no site around it, and with a canary that is cut down to its handover."""
    settings, simulation = robot.settings, with_overlay(robot).settings.simulation
    # The delay that is measured is the whole of it.
    fitted = {k: e for k, e in simulation.fitted.items() if KIND_OF.get(k) != "delay" or "jitter" in k}
    if settings.site.floor_friction is not None:
        fitted["floor_friction"] = settings.site.floor_friction
    if settings.site.payload is not None:
        fitted["payload"] = settings.site.payload
    steps = [CanaryStep(share=1.0, seconds=1e6)]
    canary = replace(settings.canary, warmup=_LEAD, block=0.5, steps=steps, compare=[])
    if (scale := _LONGEST_GRADES / max(graded_seconds(settings), 1e-9)) < 1:
        canary = replace(canary, grades=[replace(e, seconds=e.seconds * scale) for e in canary.grades or ()])
    of_the_site = dict.fromkeys(("driver", "tf", "navigation", "clearance", "progress"))
    simulation = replace(simulation, fitted=fitted, world=None, scenario=None, lidar=None, camera=None)
    site = Site(delay_from_efforts=settings.site.delay_from_efforts)
    changes = {"topics": Topics(), "site": site, "canary": canary, "simulation": simulation}
    return Robot(replace(settings, **of_the_site, **changes), robot.path)


def _without_envelope(twin: Robot, has_legs: bool) -> Robot:
    """A rollback would hide how far a policy goes, and that tells two apart where both leave the envelope."""
    loose = {"saturation": 1.0, "oscillation": 1e3} if np.isfinite(twin.effort_limit).any() else {}
    loose |= {"height": 1e-9, "sag": 1.0} if has_legs else {}
    return Robot(replace(twin.settings, envelope=convert(loose, Limits)), twin.path)


class _Score:
    """How near a run comes to the robot's own envelope, from the candidate's first turn on."""

    def __init__(self, twin: Robot, supervisor: Supervisor, tracks: bool) -> None:
        self._twin, self._supervisor = twin, supervisor
        self._envelope = Envelope(twin, supervisor.gauges.watch, tracks)
        self._proposed: Proposal | None = None
        self._has_driven = False
        self.nearness = self._time = 0.0
        self._cause = ""
        self.probe: Vector | None = None

    def add(self, _samples: object, proposals: Mapping[str, Proposal], applied: Applied) -> None:
        before, self._proposed = self._proposed, proposals[CANDIDATE]
        self._has_driven |= applied.source == CANDIDATE
        if not self._cause:
            self._time = applied.stamp / SECOND
        if not self._has_driven:
            return
        readings, now = list(self._envelope.readings(self._supervisor.situation.state)), self._proposed
        limit = self._twin.envelope.get("command_rate")
        if limit and applied.source == CANDIDATE and before and before.command is not None:
            change = 0.0 if now.command is None else self._twin.kind.change(now.command, before.command)
            readings.append(("command_rate", change * SECOND / (now.stamp - before.stamp), limit))
        for reading in readings:
            share = share_of_limit(*reading) / (_WIDER_IN_A_PROBE if self.probe else 1.0)
            if share > self.nearness:
                self.nearness = min(share, 1e3)
                if share > 1 and not self._cause:
                    self._cause = self._placed(Event("left_envelope", *reading).record().describe())

    def _placed(self, cause: str) -> str:
        if not (self.probe and cause):
            return cause
        return f"{cause}, at the command {','.join(f'{e:.2g}' for e in self.probe)} of `canary.probes`"

    def ending(self, kind: str, cause: str) -> Ending:
        return Ending(kind, round(self.nearness, 3), self._cause or self._placed(cause), self._time)


class HandoverRun:
    def __init__(
        self, twin: Robot, period: int, briefing: Briefing, ticks: Sequence[Tick], began: int, height: float
    ) -> None:
        """The policies were started at the stamp `began`, and have lived through `ticks` last."""
        self._twin, self._period, self._ticks = twin, period, ticks
        self._unguarded = _without_envelope(twin, bool(briefing.legs))
        self._earlier = max(round((ticks[0][1].stamp - began) / period), 0)
        self._briefing = Briefing(legs=briefing.legs, tracks=briefing.tracks)
        state = ticks[-1][0]
        roll, pitch, self._yaw = attitude(state)
        self._start = StartState(
            joints=dict(zip(twin.joints, state.joint_position.tolist(), strict=True)),
            joint_velocities=dict(zip(twin.joints, state.joint_velocity.tolist(), strict=True)),
            height=height,
            roll=roll,
            pitch=pitch,
            linear_velocity=state.linear_velocity,
            angular_velocity=state.angular_velocity,
        )

    def _plant(self, conditions: Mapping[str, float], command: Vector, seed: int) -> Plant:
        scenario = Scenario(
            format=1,
            name="rehearsal",
            duration=1e3,
            start=self._start,
            commands=[VelocityCommand(time=0.0, velocity=command)],
            perturbations=Perturbations(start_spread=0.0, start_yaw=self._yaw),
        )
        robot = with_fitted(self._twin, self._twin.settings.simulation.fitted | dict(conditions))
        plant, now = Plant(robot, scenario, seed, self._period, engine=FAST_ENGINE), self._ticks[-1][1].stamp
        plant.release()
        # Some of the last commands are still on their way to the motors.
        for _, applied in self._ticks[:-1]:
            if applied.command is not None and now - applied.stamp < SECOND // 2:
                plant.receive(applied.command, applied.stamp - now, None)
        return plant

    def play(
        self,
        policies: Mapping[str, Policy],
        conditions: Mapping[str, float],
        command: Vector,
        probe: Vector | None,
        seed: int,
    ) -> Generator[None, None, Ending]:
        nodes = DirectNodes(self._unguarded, policies, self._period, seed=seed, briefing=self._briefing)
        nodes.go_on_from(self._ticks[:-1], self._earlier)
        supervisor, tracker = nodes.guard.supervisor, policies[CANDIDATE].tracker
        machine, canary = supervisor.machine, supervisor.canary
        assert canary
        score = _Score(self._twin, supervisor, self._briefing.tracks)
        nodes.watch = score.add
        left = nanoseconds(min(tracker.seconds, _OF_A_CLIP) if tracker else _FULL_AUTHORITY)
        probing = nanoseconds(_PROBE) if probe else 0
        left += probing
        until = left + nanoseconds(_LEAD + graded_seconds(self._twin.settings) + _SPARE)
        with closing(self._plant(conditions, command, seed)) as plant:
            while plant.time < until and left > 0:
                stamp = plant.time + self._period
                samples = dict(plant.sense(stamp))
                if probe and left <= probing:
                    share = min((probing - left) / SECOND / _INTO_A_PROBE, 1.0)
                    vx, vy, wz = (old + share * (new - old) for old, new in zip(command, probe, strict=True))
                    samples["operator"], score.probe = TwistSample(stamp, (vx, vy, wz)), probe
                applied = nodes.tick(stamp, samples, plant.site.signals)
                if plant.motion.falls or plant.finished():
                    return score.ending(FELL, "the fall itself")
                if trouble := machine.rollback or machine.stop:
                    return score.ending(ROLLED_BACK, trouble.describe())
                left -= self._period * (applied.source == CANDIDATE and not canary.grades.present)
                if applied.command is not None:
                    plant.receive(applied.command, plant.time, plant.time)
                plant.advance()
                if plant.time // self._period % _TICKS_AT_A_TIME == 0:
                    yield
        if score.nearness > 1:
            return score.ending(LEFT_ENVELOPE, "")
        if left > 0:
            return score.ending(UNFINISHED, canary.pause.record().describe() if canary.pause else "")
        return Ending(COMPLETED, round(score.nearness, 3))
