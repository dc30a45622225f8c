"""What the page shows, as plain values. An age is in seconds, and the page adds the time since it came."""

from typing import Any

from sim2real_ros.console.watch import Watch, Watched, WatchedRobot
from sim2real_ros.metrics.records.supervisor import CanaryStatus, EventRecord, Status
from sim2real_ros.report.release_wording import statement_line
from sim2real_ros.workflows.project.standing import Releases

View = dict[str, Any]
# Nodes publish their diagnostics once a second.
_SILENT = 3.0
# An earlier stamp is of a simulator's clock.
_WALL_CLOCK = 10**18


def _heard(watched: Watched, now: float) -> View:
    age = None if watched.heard_at is None else now - watched.heard_at
    refusals = {verb: {"age": now - at, "why": why} for verb, (at, why) in watched.refusals.items()}
    return {
        "namespace": watched.namespace,
        "name": watched.namespace[1:] or "/",
        "age": age,
        "refusals": refusals,
    }


def _summary(robot: WatchedRobot, now: float) -> View:
    status = robot.status or Status()
    facts = {"state": status.state, "authority": status.authority, "rolled_back": bool(status.rollback)}
    return (
        _heard(robot, now)
        | facts
        | {"has_candidate": bool(status.canary), "episodes": status.episodes or None}
    )


def _canary(canary: CanaryStatus, status: Status) -> View:
    pause = canary.pause.explain() if canary.pause else canary.paused
    waiting = [pause, "It waits for more evidence." * canary.holding, canary.remedy(), *canary.lacks]
    done = canary.grades_passed + (canary.steps if canary.completed else canary.step - 1)
    driven = f"The candidate has driven {status.seconds.get('candidate', 0.0):.1f} s."
    place = "Completed." if canary.completed else f"In {canary.place()}, with {canary.share:.0%} of the time."
    measured = (f"{name}: {each.describe(name)}" for name, each in canary.measured.items())
    return {
        "progress": max(done, 0) / max(canary.grades + canary.steps, 1),
        "text": f"{'Rolled back.' if status.rollback else place} {driven}",
        "notes": [] if status.rollback else list(filter(None, waiting)),
        "findings": [*([canary.rehearsal.sentence()] if canary.rehearsal else []), *measured],
        "evidence": canary.comparison,
    }


def _event(event: EventRecord) -> View:
    stamp = event.stamp or 0
    when = {"date": stamp // 10**6} if stamp > _WALL_CLOCK else {"seconds": stamp / 1e9}
    return when | {"kind": event.kind or "", "text": "" if event.kind == "arm" else event.explain()}


def _details(robot: WatchedRobot, now: float) -> View:
    status: Status = robot.status or Status()
    monitor = robot.nodes.get("latency_monitor")
    return {
        "cannot_arm": status.cannot_arm or None,
        "rollback": status.rollback and status.rollback.explain(),
        "stop": status.stop and status.stop.explain(),
        "canary": status.canary and _canary(status.canary, status),
        "limits": status.limits,
        "timing": monitor.values if monitor and now - monitor.heard_at < _SILENT else {},
        "nodes": [
            {
                "name": name,
                "level": each.level,
                "message": each.message,
                "silent": now - each.heard_at > _SILENT,
            }
            for name, each in sorted(robot.nodes.items())
        ],
        "events": [_event(each) for each in reversed(robot.events.copy())],
    }


def live_view(watch: Watch, chosen: str | None, with_fleets: bool, now: float) -> View:
    robots = watch.robots
    if robot := robots.get(chosen) if chosen is not None else None:
        robot.looked_at = now
    return {
        "robots": [_summary(robots[each], now) for each in sorted(robots)],
        "chosen": robot and _summary(robot, now) | _details(robot, now),
        "fleets": [_heard(e, now) | {"status": e.status} for e in watch.fleets.values() if with_fleets],
    }


def releases_view(releases: Releases) -> View:
    bundles = [
        {"standing": each, "evidence": list(map(statement_line, each.statements))}
        for each in releases.bundles
    ]
    return {"site": releases.site, "bundles": bundles, "unreadable": list(releases.unreadable.values())}
