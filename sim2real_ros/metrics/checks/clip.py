"""What a motion tracker must show: it followed its whole clip, and the robot stood afterwards."""

import math
from collections.abc import Iterator

from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records.motion import ClipRecord
from sim2real_ros.metrics.tracking import DOWN
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, Check
from sim2real_ros.policy.tracking.tracker import LEAST_WATCHED
from sim2real_ros.robot.settings import Gate
from sim2real_ros.robot.time import SECOND

CLIP, STANDING = "clip", "standing"
# In m/s and rad/s RMS over the last second. A policy that steps on the spot stays under both.
_MOST_DRIFT, _MOST_SPIN = 0.2, 1.0
# Of the clip. In a canary the incumbent may play the rest.
_LEAST_DRIVEN = 0.25


def _following(clip: ClipRecord, gate: Gate) -> Iterator[Check]:
    # The opening of a clip may be too calm to tell a good tracker from a still one.
    otherwise = FAIL if clip.progress == 1 else INCONCLUSIVE
    for what, value, limit in (
        ("The joints were", clip.motion_error, gate.motion_error),
        ("The anchor's orientation was", clip.anchor_error, gate.anchor_error),
    ):
        if value is not None:
            text = f"{what} {value:.3f} rad RMS from the clip; the limit is {limit:g}."
            yield Check(CLIP, PASS if value <= limit else otherwise, text)
    if (share := clip.motion_share) is not None and gate.motion_share:
        least = f"it must be at least {gate.motion_share:.0%}"
        text = f"The robot made {share:z.0%} of the clip's motion; {least}."
        yield Check(CLIP, PASS if share >= gate.motion_share else otherwise, text)


def _drift(evidence: Evidence, until: int) -> float | None:
    """The speed over the ground in the second before, where there is odometry."""
    rows = zip(*(evidence.motion.series.get(name, []) for name in ("stamp", "x", "y")), strict=True)
    way = [
        (t, x, y) for t, x, y in rows if t and x is not None and y is not None and 0 <= until - t <= SECOND
    ]
    seconds = (way[-1][0] - way[0][0]) / SECOND if way else 0.0
    return math.dist(way[0][1:], way[-1][1:]) / seconds if seconds else None


def _standing(clip: ClipRecord, evidence: Evidence) -> Check:
    if clip.rest_seconds < LEAST_WATCHED:
        seen = f"The robot was seen for {clip.rest_seconds:.1f} s after the clip, of {LEAST_WATCHED:g} needed"
        return Check(STANDING, INCONCLUSIVE, f"{seen}. Run it for longer.")
    drift, after = _drift(evidence, clip.rest_stamp), f"{clip.rest_seconds:.1f} s after the clip"
    if clip.rest_spin is None:
        rows = zip(*(evidence.motion.series.get(name, []) for name in ("stamp", "tilt")), strict=True)
        tilt = max((e for t, e in rows if t and e and 0 <= clip.rest_stamp - t <= SECOND), default=0.0)
        if tilt > DOWN:
            return Check(STANDING, FAIL, f"The robot was down {after}: it was tilted by {tilt:.2f} rad.")
        return Check(STANDING, INCONCLUSIVE, f"The robot was not seen upright and still {after}.")
    if clip.rest_spin <= _MOST_SPIN and (drift or 0.0) <= _MOST_DRIFT:
        return Check(STANDING, PASS, f"The robot was standing {after}.")
    how = f"turned at {clip.rest_spin:.2f} rad/s" + (f" and moved at {drift:.2f} m/s" if drift else "")
    fix = (
        "Name a policy that stands as `motion.standing`, or end the clip at a calm moment with `motion.end`."
    )
    return Check(STANDING, FAIL, f"The robot was not standing {after}: it {how}. {fix}")


def clip_checks(evidence: Evidence) -> Iterator[Check]:
    if not evidence.tracks or evidence.stage == "shadow":
        return
    clip = evidence.runner.clip
    if clip is None or not clip.scored_seconds:
        why = "it never drove during the clip" if clip else "no runner of ours measured it"
        yield Check(CLIP, INCONCLUSIVE, f"It was not seen whether the policy follows its clip: {why}.")
        return
    ended = bool(evidence.motion.falls or evidence.faults())
    if clip.progress < 1:
        played = f"Only {clip.progress * clip.seconds:.1f} s of the clip's {clip.seconds:.1f} s were played."
        yield Check(CLIP, INCONCLUSIVE, played + " Run it for longer." * (not ended))
    elif clip.scored_seconds < _LEAST_DRIVEN * clip.seconds:
        driven = f"{clip.scored_seconds:.1f} s of the clip's {clip.seconds:.1f} s"
        yield Check(CLIP, INCONCLUSIVE, f"The policy drove for only {driven}. Give it longer turns.")
    else:
        yield Check(CLIP, PASS, f"The whole clip of {clip.seconds:.1f} s was played.")
    yield from _following(clip, evidence.robot.settings.gate)
    if clip.progress == 1 and not ended:
        yield _standing(clip, evidence)
