"""The named metrics of a run. Each has this one definition in every stage."""

import math
from typing import Any

from sim2real_ros.metrics.checks.exercise import FOLLOWING, exercise_checks
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.following import RATIOS
from sim2real_ros.metrics.verdict import FAIL
from sim2real_ros.robot.commands import CANDIDATE

QUANTILES = ("p50", "p95", "p99", "max")
_IN_LOCKSTEP = "lockstep has no wall time"
_NOTHING_DROVE = "no policy drove"
# The median of |a - b|, for two normal delays of deviation 1.
_GAP_PER_DEVIATION = 0.6745 * 2**0.5
_TASK = {
    "goals_reached": "the scenario has no goal",
    "completion_time": "no last goal was reached",
    "collisions": "the robot file has no `simulation.footprint`",
    "closest_person": "no person was there",
}
_UNSUPERVISED = "our supervisor did not run"


class Figures:
    """What could not be observed is None, and `unmeasured` says why."""

    def __init__(self, evidence: Evidence) -> None:
        self.values: dict[str, float | None] = {}
        self.unmeasured: dict[str, str] = {}
        self._add_motion(evidence)
        self._add_task(evidence)
        self._add_authority(evidence)
        self._add_timing(evidence)
        self._add_shadow(evidence)
        self._add_host(evidence)
        self._add_link(evidence)
        for name, value in evidence.of(f"{evidence.tested_role}_runner").get("estimates", {}).items():
            self._put(f"estimated_{name}", value, "the estimator never had its inputs")

    def _put(self, name: str, value: float | None, why_not: str) -> None:
        self.values[name] = value
        if value is None:
            self.unmeasured[name] = why_not

    def _put_summary(self, name: str, summary: Any, why_not: str) -> None:
        for quantile in QUANTILES:
            self._put(f"{name}_{quantile}", summary[quantile] if summary else None, why_not)

    def _add_motion(self, evidence: Evidence) -> None:
        motion = evidence.motion
        drove = bool(motion.get("driven_seconds"))
        falls, error = motion.get("falls"), motion.get("tracking_error")
        gate = evidence.tracking_limit
        astray = gate and error is not None and error > gate
        astray = astray or (drove and any(e[:2] == (FOLLOWING, FAIL) for e in exercise_checks(evidence)))
        failed = bool(falls or evidence.faults() or astray or evidence.task_failure)
        self._put("success_rate", float(not failed) if drove else None, _NOTHING_DROVE)
        no_imu = "no IMU orientation came" if drove else _NOTHING_DROVE
        self._put("falls", None if falls is None else len(falls), no_imu)
        self._put("max_tilt", motion.get("max_tilt"), no_imu)
        self._put("driven_seconds", motion.get("driven_seconds"), "no motion was recorded")
        no_speed = "no half second of upright driving with odometry" if drove else _NOTHING_DROVE
        for name in ("mean_speed", "distance", "tracking_error", "time_per_metre"):
            self._put(name, motion.get(name), no_speed)
        for name in ("tilt_rms", "tilt_rate_rms", "effort_rms"):
            self._put(name, motion.get(name), "its sensor gave no half second" if drove else _NOTHING_DROVE)
        turns = (evidence.supervisor.get("canary") or {}).get("turns")
        for name in RATIOS:
            self._put(
                name,
                (turns[CANDIDATE] if turns else motion).get(name),
                "too little was commanded and measured",
            )
        if error is None and motion.get("mean_speed") is not None:
            self.unmeasured["tracking_error"] = "the robot drove to goals, with no operator to follow"

    def _add_task(self, evidence: Evidence) -> None:
        for name, why_not in _TASK.items():
            self._put(
                name, evidence.task.get(name), why_not if evidence.task else "only a simulation shows it"
            )

    def _add_authority(self, evidence: Evidence) -> None:
        supervisor = evidence.supervisor
        rollbacks = sum(event["kind"] == "rollback" for event in evidence.events())
        self._put("rollbacks", rollbacks if supervisor else None, _UNSUPERVISED)
        self._put("stops", len(evidence.faults()) if supervisor else None, _UNSUPERVISED)
        counted = supervisor.get("interventions", {}).get(evidence.tested_role)
        counted = None if counted is None else counted + evidence.task.get("interventions", 0)
        self._put("interventions", counted, _UNSUPERVISED)
        probe = supervisor.get("driver_timeout") or {"note": "only HIL on an external plant tests the driver"}
        self._put("driver_timeout", probe.get("measured"), probe["note"])
        seconds = supervisor["seconds"].get(evidence.tested_role, 0.0) if supervisor else None
        self._put("candidate_seconds", 0.0 if evidence.stage == "shadow" else seconds, _UNSUPERVISED)

    def _add_timing(self, evidence: Evidence) -> None:
        loop = evidence.monitor.get("loop") or {}
        wall = {} if evidence.lockstep else loop
        why_not = _IN_LOCKSTEP if evidence.lockstep else "no command of ours answered an observation"
        self._put_summary("latency", wall.get("latency"), why_not)
        self._put_summary("queue_delay", wall.get("queue_delay"), why_not)
        proposals = wall.get("proposal_latency", {}).get(evidence.tested_role)
        self._put_summary(
            "proposal_latency", proposals, _IN_LOCKSTEP if evidence.lockstep else "no proposal came"
        )
        self._put("missed_deadlines", loop["missed"] if loop.get("ticks") else None, "no tick had a deadline")
        plant = evidence.plant
        only_simulated = "no command reached the motors" if plant else "only a simulated plant shows it"
        self._put_summary("round_trip", plant.get("round_trip"), only_simulated)
        self._put("overruns", plant.get("overruns"), "no simulation ran in wall time")
        self._put("slipped_seconds", plant.get("slipped_seconds"), "no simulation ran in wall time")

    def _add_shadow(self, evidence: Evidence) -> None:
        comparator = evidence.comparator
        why_not = "nothing was compared" if evidence.stage == "shadow" else "only shadow compares"
        ratios = [joint["rms"] / joint["threshold"] for joint in comparator.get("joints", ())]
        self._put("divergence", max(ratios, default=None), why_not)
        self._put("compared_seconds", comparator.get("compared_seconds"), why_not)
        self._put("left_out_seconds", comparator.get("left_out_seconds"), why_not)
        self._put("invalid_proposals", comparator.get("invalid"), why_not)
        self._put("missed_proposals", comparator.get("missed"), why_not)

    def _add_host(self, evidence: Evidence) -> None:
        peaks = (evidence.monitor.get("host") or {}).get("peaks", {})
        for name in ("cpu", "memory", "temperature"):
            why_not = _IN_LOCKSTEP if evidence.lockstep else f"this computer gave no {name} reading"
            self._put(f"{name}_peak", peaks.get(name), why_not)
        throttled = (evidence.monitor.get("host") or {}).get("throttled")
        self._put("throttled", None if throttled is None else float(throttled), "this computer does not say")

    def _add_link(self, evidence: Evidence) -> None:
        """One way, from the plant's sensors to the computer or the device that answers them."""
        monitor, device = evidence.monitor, evidence.device
        paced = monitor.get("topics", {}).get(evidence.robot.topic(evidence.robot.pace)) or {}
        age, gaps, trip = paced.get("age"), paced.get("jitter"), device.get("round_trip")
        link = {
            "delay": age and age["p50"],
            "jitter": gaps and gaps["p50"] / _GAP_PER_DEVIATION,
            "loss": paced.get("loss"),
        }
        if device:
            # A device's link comes on top of what a simulated plant injects, and in place of a driver's
            # topics.
            before = link if evidence.simulated else {}
            link = {
                "delay": trip and (before.get("delay") or 0.0) + trip["p50"] / 2,
                "jitter": trip
                and math.hypot(before.get("jitter") or 0.0, (trip["p95"] - trip["p50"]) / 1.645 / 2**0.5),
                "loss": None
                if device["loss"] is None
                else 1 - (1 - device["loss"]) * (1 - (before.get("loss") or 0.0)),
            }
        for name, value in link.items():
            self._put(
                f"link_{name}",
                None if evidence.lockstep else value,
                _IN_LOCKSTEP if evidence.lockstep else "too few stamped messages",
            )
        for name in ("offset", "drift"):
            self._put(
                f"clock_{name}",
                (monitor.get("clock") or {}).get(name),
                "no bench's clock was followed for long enough",
            )
        why_not = "the device did not tell" if device else "no device was in the loop"
        self._put_summary("device_round_trip", trip, why_not)
        for name in ("loss", "reordered", "corrupt", "reconnections", "temperature", "voltage"):
            self._put(f"device_{name}", device.get(name), why_not)
