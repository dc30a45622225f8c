"""The shadow stage on a recording: the candidate sees its sensors, and is held against its commands."""

from sim2real_ros.files.schema import Vector
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import APPLIED, COMMAND, INTERVENTION, PROPOSERS, Playback
from sim2real_ros.incidents.survey import SENSORS
from sim2real_ros.loop.comparator import Comparator
from sim2real_ros.loop.runner import Runner
from sim2real_ros.loop.sensors import SENT_ONCE, SensorHub
from sim2real_ros.loop.ticker import Ticker
from sim2real_ros.metrics.motion import MOTION_SENSORS, Motion
from sim2real_ros.metrics.records.nodes import MotionRecorderRecord, Records
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.signals import STATUS_TOPICS, TF_STATIC


def shadow_records(bag: Bag, robot: Robot, policy: Policy, fixed: Vector | None, namespace: str) -> Records:
    """The records that the nodes would have written."""
    now, period = 0, policy.period
    examined = Playback(bag, robot, SENSORS, namespace).examine()
    robot = examined.robot
    runner = Runner(robot, policy, period, fixed, lambda: now, CANDIDATE)
    comparator = Comparator(robot, period, lambda: now, fixed, drivers=(INCUMBENT, CANDIDATE))
    motion = Motion(robot.settings.fall, robot.settling)
    seen = SensorHub(robot, {robot.pace, *MOTION_SENSORS}, (), fixed, lambda: now)
    ticker = Ticker(runner.hub, robot.pace, period)
    roles = {*runner.hub.sensors, *comparator.hub.sensors, *seen.sensors, COMMAND, INTERVENTION}
    roles |= {APPLIED, *PROPOSERS} if robot.has_cell else set()
    playback = Playback(bag, robot, roles, namespace, robot.outside_commands)
    may_lack = ("operator", *SENT_ONCE, TF_STATIC, *STATUS_TOPICS, INCUMBENT)
    # Under our supervisor, an arm's commands are slowed, and those between episodes are no policy's.
    giver = APPLIED if APPLIED in playback.topics and playback.topics.keys() & PROPOSERS else COMMAND
    playback.require(giver, *(each for each in runner.hub.sensors if each not in may_lack))

    def tick_if_due(at: int) -> None:
        if (stamp := ticker.due(at)) is not None:
            comparator.observe(stamp, ticker.observed_at)
            comparator.on_proposal(runner.tick(stamp, now), now)
            motion.add(stamp, seen.current(now), driven=True)

    for role, time, heard in playback:
        value = examined.believed(time, heard)
        tick_if_due(time + period * (role == giver))
        now = time
        comparator.settle(now - 2 * period)
        if role == giver == COMMAND:
            comparator.on_outside_command(value[1], now)
        elif role == giver:
            comparator.on_applied(value, now)
            runner.hear(value._replace(source=INCUMBENT, canary="") if value.source == CANDIDATE else value)
        elif role in PROPOSERS:
            comparator.on_incumbents(value, PROPOSERS[role])
        elif role == INTERVENTION:
            comparator.teleoperated = value
        else:
            for hub in (seen, comparator.hub):
                hub.add(role, value, now)
            ticker.add(role, value, now)
    return Records(
        candidate_runner=runner.record(),
        shadow_comparator=comparator.final_record(),
        motion_recorder=MotionRecorderRecord(motion.record()),
    )
