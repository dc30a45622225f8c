"""Samples that are old, stuck or missing."""

from collections import deque

from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.samples import JointSample, NoSample, Sample
from sim2real_ros.sim.scenario.perturbations import stream
from sim2real_ros.sim.scenario.scenario_file import Dropout, Scenario

_LONGEST_LAG = 1000


class SensorFaults:
    def __init__(self, scenario: Scenario, joints: int, seed: int, seconds: float) -> None:
        given = self._given = scenario.perturbations
        self._seconds, self._dropouts = seconds, list(scenario.dropouts)
        if given.imu_outage:
            self._dropouts.append(Dropout(sensor="imu", time=given.failure_time, duration=given.imu_outage))
        self.any = bool(given.timestamp_drift or given.packet_loss or given.stuck_encoders or self._dropouts)
        self._losses = stream(seed, "packets")
        self._stuck = stream(seed, "encoders").permutation(joints)[: given.stuck_encoders]
        self._stuck_at: Array | None = None
        self._history: deque[dict[str, Sample]] = deque()

    def _aged(self, samples: dict[str, Sample], stamp: int, time: float) -> dict[str, Sample]:
        """A sensor whose clock runs fast stamps as new what was measured a while ago."""
        self._history.append(samples)
        lag = min(int(self._given.timestamp_drift * time / self._seconds), _LONGEST_LAG)
        while len(self._history) > lag + 1:
            self._history.popleft()
        return {sensor: sample._replace(stamp=stamp) for sensor, sample in self._history[0].items()}

    def _with_stuck(self, joints: JointSample) -> JointSample:
        position, velocity = joints.position.copy(), joints.velocity.copy()
        if self._stuck_at is None:
            self._stuck_at = position[self._stuck]
        position[self._stuck], velocity[self._stuck] = self._stuck_at, 0.0
        return joints._replace(position=position, velocity=velocity)

    def apply(self, samples: dict[str, Sample], stamp: int, time: float) -> dict[str, Sample]:
        given, samples = self._given, self._aged(samples, stamp, time)
        joints = samples["joint_states"]
        if given.stuck_encoders and time >= given.failure_time and isinstance(joints, JointSample):
            samples["joint_states"] = self._with_stuck(joints)
        lost = self._losses.random(len(samples)) < given.packet_loss
        for sensor, is_lost in zip(list(samples), lost.tolist(), strict=True):
            if is_lost or any(e.sensor == sensor and 0 <= time - e.time < e.duration for e in self._dropouts):
                samples[sensor] = NoSample(stamp)
        return samples
