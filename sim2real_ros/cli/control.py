"""sim2real status, arm, stop, rollback and episode"""

import argparse
import json
import time
from contextlib import closing

import msgspec

from sim2real_ros.cli import options
from sim2real_ros.files.errors import InputError
from sim2real_ros.metrics.records import to_json
from sim2real_ros.metrics.records.supervisor import Status
from sim2real_ros.robot.signals import EPISODE_WORDS
from sim2real_ros.ros.channel.status import local_status

_LONGEST_START = 60.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    if parser.prog.endswith(" episode"):
        parser.add_argument("word", choices=EPISODE_WORDS, help="an abort counts for nothing")
    options.add_namespace(parser)
    options.add_positive(parser, "--timeout", "SECONDS", 10.0, "how long to look for the supervisor")
    parser.add_argument("--json", action="store_true", help="print the status as JSON")


def status_lines(status: Status) -> list[str]:
    idle = " (idle)" if status.incumbent_idle else ""
    lines = [f"state:      {status.state}", f"authority:  {status.authority}{idle}"]
    if canary := status.canary:
        progress = "completed" if canary.completed else canary.place()
        driven = status.seconds.get("candidate", 0.0)
        lines.append(f"canary:     {progress}, share {canary.share:.0%}, {driven:.1f} s driven")
        lines += [f"rehearsal:  {canary.rehearsal.sentence()}"] if canary.rehearsal else []
        lines += [f"measured:   {name}: {each.describe(name)}" for name, each in canary.measured.items()]
        pause = canary.pause.explain() if canary.pause else canary.paused
        waiting = pause or "want of evidence" * canary.holding
        lines += [f"waiting:    {waiting}"] * bool(waiting and not status.rollback)
        lines += [
            f"compared:   {test.cost} {test.sentence(True) if status.episodes else f'x{test.ratio:.2f}'}, "
            f"evidence {test.evidence_within_margin:.3g} of {test.evidence_needed:g}"
            for test in canary.comparison
            if test.blocks
        ]
    if episodes := status.episodes:
        now = (
            f"the {episodes.running}'s is running" if episodes.running else f"waiting for {episodes.waiting}"
        )
        lines.append(f"episode:    {now}")
        for role, counts in episodes.outcomes.items():
            lines.append(f"{role + ':':12}{', '.join(f'{count} x {word}' for word, count in counts.items())}")
    causes = {"rollback": status.rollback, "stop": status.stop}
    lines += [f"{kind + ':':12}{event.explain()}" for kind, event in causes.items() if event]
    if status.cannot_arm:
        lines.append(f"cannot arm: {status.cannot_arm}")
    return lines


def _outcome(verb: str, status: Status) -> tuple[bool, str]:
    """Judged by the state that the supervisor reports, not by its having answered."""
    if status.refusal:
        return False, f"Refused: {status.refusal}."
    if verb == "arm":
        driving = status.state == "driving"
        return driving, "Armed." if driving else "Armed, but the robot is not driving."
    if verb == "stop":
        stopped = status.state == "stopped"
        return stopped, "Stopped." if stopped else "The stop is NOT confirmed."
    if verb == "rollback":
        latched = bool(status.rollback)
        return latched, "Rolled back." if latched else "The rollback is NOT confirmed."
    return True, "Heard." * (verb == "episode")


def _over_dds(arguments: argparse.Namespace) -> Status:
    # Imported here, so that --help works without ROS.
    from sim2real_ros.ros.node_client import NodeClient

    if arguments.verb == "episode":
        service = f"episode_{arguments.word}"
        with closing(NodeClient(arguments.namespace, arguments.timeout, verbs=("status", service))) as client:
            if not msgspec.convert(client.ask("status"), Status).episodes:
                raise InputError("That supervisor's robot file has no `episodes`. Add it: see docs/arms.md.")
            # An outcome that came again could end the next episode.
            return msgspec.convert(client.ask(service, may_repeat=False), Status)
    under_way = {"arm": "starting", "stop": "stopping"}.get(arguments.verb)
    with closing(NodeClient(arguments.namespace, arguments.timeout)) as client:
        status = msgspec.convert(client.ask(arguments.verb), Status)
        limit = time.monotonic() + _LONGEST_START
        while status.state == under_way and time.monotonic() < limit:
            time.sleep(0.1)
            status = msgspec.convert(client.ask("status"), Status)
    return status


def run(arguments: argparse.Namespace) -> int:
    local = local_status(arguments.namespace) if arguments.verb == "status" else None
    status = msgspec.convert(json.loads(local), Status) if local else _over_dds(arguments)
    confirmed, sentence = _outcome(arguments.verb, status)
    print(to_json(status) if arguments.json else "\n".join(filter(None, [sentence, *status_lines(status)])))
    return 0 if confirmed else 1
