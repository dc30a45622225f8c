"""The topics between our own nodes."""

from collections.abc import Callable, Iterable

from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from sim2real_ros.loop.monitor import APPLIED_TOPIC, proposal_topic
from sim2real_ros.robot.commands import Applied, Proposal
from sim2real_ros.robot.description import Robot
from sim2real_ros.ros import qos
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr
from sim2real_ros.wire.commands import TargetsCodec, applied_from

ALARM_TOPIC = "latency_monitor/alarm"
TICK_DONE_TOPIC = "plant/tick_done"
HEARTBEAT_TOPIC = "canary_supervisor/heartbeat"
SUPERVISOR = "canary_supervisor"
OnProposal = Callable[[str, Proposal, int], None]


def subscribe_proposals(
    owner: StageNode,
    robot: Robot,
    roles: Iterable[str],
    handler: OnProposal,
    wakes: bool = True,
) -> None:
    def listen(role: str) -> None:
        read = TargetsCodec(robot).read

        def handle(data: bytes, arrival: int) -> None:
            handler(role, Proposal(*read(data)), arrival)

        owner.loop.listen(JointState, proposal_topic(role), handle, owner.qos, wakes)

    for role in roles:
        listen(role)


def subscribe_applied(
    owner: StageNode, robot: Robot, handler: Callable[[Applied, int], None], wakes: bool = True
) -> None:
    read = TargetsCodec(robot).read

    def handle(data: bytes, arrival: int) -> None:
        handler(applied_from(*read(data)), arrival)

    owner.loop.listen(JointState, APPLIED_TOPIC, handle, owner.qos, wakes)


def tick_acknowledger(owner: StageNode) -> Callable[[int], None]:
    """For a node that only watches: in lockstep the plant waits for it all the same."""
    publisher = owner.node.create_publisher(Header, TICK_DONE_TOPIC, qos.LOCKSTEP)
    return lambda stamp: publisher.publish(cdr.write_header(stamp, owner.NAME))
