"""The named metrics of a run. Each has this one definition in every stage."""

import math

from sim2real_ros.metrics.checks.clip import clip_checks
from sim2real_ros.metrics.checks.exercise import FOLLOWING, exercise_checks
from sim2real_ros.metrics.episodes import figures_of, success_rate
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records.motion import RATIOS
from sim2real_ros.metrics.records.timing import LoopRecord, Percentiles, TopicFigures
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
_CLIP = {
    "motion_error": "",
    "motion_share": "the clip hardly moves",
    "anchor_error": "",
    "anchor_distance": "the policy reads no odometry",
}
_EPISODE = {
    "cycle_time": "no episode succeeded",
    "tool_error": "the task has no `tool_at`",
    "peak_force": "the robot file has no `arm`",
    "peak_jerk": "the robot file has no `arm`",
}
_ON_A_ROBOT = dict.fromkeys(("drops", "peak_jerk"), "only a simulation shows it")
_ON_A_ROBOT |= {"tool_error": "no goal came for the tool", "peak_force": "no force came on `topics.wrench`"}
_UNSUPERVISED = "our supervisor did not run"


class Figures:
    """What could not be observed is None, and `unmeasured` says why."""

    def __init__(self, evidence: Evidence) -> None:
        self.values: dict[str, float | None] = {}
        self.unmeasured: dict[str, str] = {}
        self._add_motion(evidence)
        if evidence.tracks:
            self._add_clip(evidence)
        self._add_task(evidence)
        self._add_episodes(evidence)
        self._add_authority(evidence)
        self._add_timing(evidence)
        self._add_shadow(evidence)
        self._add_host(evidence)
        self._add_link(evidence)
        if chunks := evidence.runner.chunks:
            self.values |= {"dry_ticks": chunks.dry_ticks, "held_ticks": chunks.held_ticks}
            self.values["warnings"] = len(evidence.warnings())
            self._put_summary("inference_time", chunks.inference_time, "no inference came to an end")
        for name, value in evidence.runner.estimates.items():
            self._put(f"estimated_{name}", value, "the estimator never had its inputs")

    def _put(self, name: str, value: float | None, why_not: str) -> None:
        self.values[name] = value
        if value is None:
            self.unmeasured[name] = why_not

    def _put_summary(self, name: str, summary: Percentiles | None, why_not: str) -> None:
        for quantile in QUANTILES:
            self._put(f"{name}_{quantile}", getattr(summary, quantile, None), why_not)

    def _add_motion(self, evidence: Evidence) -> None:
        motion = evidence.motion
        drove = bool(motion.driven_seconds)
        falls, error = motion.falls, motion.tracking_error
        gate = evidence.tracking_limit
        astray = gate and error is not None and error > gate
        astray = astray or (drove and any(e[:2] == (FOLLOWING, FAIL) for e in exercise_checks(evidence)))
        astray = astray or any(check.outcome == FAIL for check in clip_checks(evidence))
        failed = bool(falls or evidence.faults() or astray or evidence.task_failure)
        self._put("success_rate", float(not failed) if drove else None, _NOTHING_DROVE)
        no_imu = "no IMU orientation came" if drove else _NOTHING_DROVE
        self._put("falls", None if falls is None else len(falls), no_imu)
        self._put("max_tilt", motion.max_tilt, no_imu)
        self._put("driven_seconds", motion.driven_seconds, "no motion was recorded")
        no_speed = "no half second of upright driving with odometry" if drove else _NOTHING_DROVE
        for name in ("mean_speed", "distance", "tracking_error", "time_per_metre"):
            self._put(name, getattr(motion, name), no_speed)
        for name in ("tilt_rms", "tilt_rate_rms", "effort_rms"):
            why_not = "its sensor gave no half second" if drove else _NOTHING_DROVE
            self._put(name, getattr(motion, name), why_not)
        canary = evidence.supervisor.canary
        following = canary.turns[CANDIDATE] if canary else motion
        for name in RATIOS:
            self._put(name, following.ratio(name), "too little was commanded and measured")
        if error is None and motion.mean_speed is not None:
            self.unmeasured["tracking_error"] = "the robot drove to goals, with no operator to follow"

    def _add_clip(self, evidence: Evidence) -> None:
        for name in ("tracking_error", *RATIOS):
            self._put(name, None, "the policy follows a clip, and no velocity command")
        clip = evidence.runner.clip
        scored = clip if clip and clip.scored_seconds else None
        for name, why_not in _CLIP.items():
            self._put(
                name, getattr(scored, name, None), why_not if scored else "it did not drive in its clip"
            )
        self._put("motion_progress", scored.progress if scored else None, "it did not drive in its clip")

    def _add_task(self, evidence: Evidence) -> None:
        for name, why_not in _TASK.items():
            reason = why_not if evidence.plant.simulator else "only a simulation shows it"
            self._put(name, getattr(evidence.task, name), reason)

    def _add_episodes(self, evidence: Evidence) -> None:
        if (episodes := evidence.episodes) is None:
            return
        none = "the policy drove no episode to its end"
        for name, value in figures_of(episodes).items():
            why_not = (
                _EPISODE.get(name, "")
                if evidence.simulated
                else _ON_A_ROBOT.get(name, _EPISODE.get(name, ""))
            )
            self._put(name, value, why_not if episodes else none)
        # A run of one episode is a success only if nothing else went wrong either.
        if len(episodes) != 1 or self.values["success_rate"]:
            self._put("success_rate", success_rate(episodes), none)

    def _add_authority(self, evidence: Evidence) -> None:
        supervisor, supervised = evidence.supervisor, evidence.supervised
        rollbacks = sum(event.kind == "rollback" for event in evidence.events())
        self._put("rollbacks", rollbacks if supervised else None, _UNSUPERVISED)
        self._put("stops", len(evidence.faults()) if supervised else None, _UNSUPERVISED)
        counted = supervisor.interventions.get(evidence.tested_role)
        counted = None if counted is None else counted + evidence.task.interventions
        self._put("interventions", counted, _UNSUPERVISED)
        probe = supervisor.driver_timeout
        why_not = probe.note if probe else "only HIL on an external plant tests the driver"
        self._put("driver_timeout", probe.measured if probe else None, why_not)
        seconds = supervisor.seconds.get(evidence.tested_role, 0.0) if supervised else None
        if canary := supervisor.canary:
            self._put("full_authority_after", canary.full_authority_after, "it never had full authority")
            spent = None if evidence.lockstep else max(evidence.records.rehearsal.seconds, default=None)
            self._put("rehearsal_seconds", spent, _IN_LOCKSTEP if evidence.lockstep else "none was made")
        self._put("candidate_seconds", 0.0 if evidence.stage == "shadow" else seconds, _UNSUPERVISED)

    def _add_timing(self, evidence: Evidence) -> None:
        loop = evidence.monitor.loop
        wall = LoopRecord() if evidence.lockstep else loop
        why_not = _IN_LOCKSTEP if evidence.lockstep else "no command of ours answered an observation"
        self._put_summary("latency", wall.latency, why_not)
        self._put_summary("queue_delay", wall.queue_delay, why_not)
        proposals = wall.proposal_latency.get(evidence.tested_role)
        why_not = _IN_LOCKSTEP if evidence.lockstep else "no proposal came"
        self._put_summary("proposal_latency", proposals, why_not)
        self._put("missed_deadlines", loop.missed if loop.ticks else None, "no tick had a deadline")
        plant = evidence.plant
        why_not = "no command reached the motors" if plant.simulator else "only a simulated plant shows it"
        self._put_summary("round_trip", plant.round_trip, why_not)
        self._put("overruns", plant.overruns, "no simulation ran in wall time")
        self._put("slipped_seconds", plant.slipped_seconds, "no simulation ran in wall time")

    def _add_shadow(self, evidence: Evidence) -> None:
        comparator = evidence.records.shadow_comparator
        why_not = "nothing was compared" if evidence.stage == "shadow" else "only shadow compares"
        furthest = evidence.comparator.furthest
        self._put("divergence", furthest.ratio if furthest else None, why_not)
        for name in ("compared_seconds", "left_out_seconds"):
            self._put(name, getattr(comparator, name, None), why_not)
        for name in ("invalid", "missed"):
            self._put(f"{name}_proposals", getattr(comparator, name, None), why_not)

    def _add_host(self, evidence: Evidence) -> None:
        peaks = evidence.monitor.host.peaks
        for name in ("cpu", "memory", "temperature"):
            why_not = _IN_LOCKSTEP if evidence.lockstep else f"this computer gave no {name} reading"
            self._put(f"{name}_peak", peaks.get(name), why_not)
        throttled = evidence.monitor.host.throttled
        self._put("throttled", None if throttled is None else float(throttled), "this computer does not say")

    def _add_link(self, evidence: Evidence) -> None:
        """One way, from the plant's sensors to the computer or the device that answers them."""
        monitor, device = evidence.monitor, evidence.device
        paced = monitor.topics.get(evidence.robot.topic(evidence.robot.pace) or "") or TopicFigures()
        delay = paced.age.p50 if paced.age else None
        jitter = paced.jitter.p50 / _GAP_PER_DEVIATION if paced.jitter else None
        loss, trip = paced.loss, device.round_trip if device else None
        if device:
            # A device's link adds to what a simulated plant injects, and replaces a driver's topics.
            before = [each or 0.0 if evidence.simulated else 0.0 for each in (delay, jitter, loss)]
            delay = before[0] + trip.p50 / 2 if trip else None
            jitter = math.hypot(before[1], (trip.p95 - trip.p50) / 1.645 / 2**0.5) if trip else None
            loss = None if device.loss is None else 1 - (1 - device.loss) * (1 - before[2])
        why_not = _IN_LOCKSTEP if evidence.lockstep else "too few stamped messages"
        for name, value in (("delay", delay), ("jitter", jitter), ("loss", loss)):
            self._put(f"link_{name}", None if evidence.lockstep else value, why_not)
        for name, value in (("offset", monitor.clock.offset), ("drift", monitor.clock.drift)):
            self._put(f"clock_{name}", value, "no bench's clock was followed for long enough")
        why_not = "the device did not tell" if device else "no device was in the loop"
        self._put_summary("device_round_trip", trip, why_not)
        for name in ("loss", "reordered", "corrupt", "reconnections", "temperature", "voltage"):
            self._put(f"device_{name}", getattr(device, name, None), why_not)
