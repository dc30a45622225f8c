"""The topics between our own nodes."""

from collections.abc import Callable

from std_msgs.msg import Header

from sim2real_ros.ros import qos
from sim2real_ros.ros.stage_node import StageNode
from sim2real_ros.wire import cdr

ALARM_TOPIC = "latency_monitor/alarm"
FINDING_TOPIC = "rehearsal/finding"
TICK_DONE_TOPIC = "plant/tick_done"
HEARTBEAT_TOPIC = "canary_supervisor/heartbeat"
STATE_TOPIC = "canary_supervisor/state"
SUPERVISOR = "canary_supervisor"


def tick_acknowledger(owner: StageNode) -> Callable[[int], None]:
    """For a node that only watches: in lockstep the plant waits for it all the same."""
    publisher = owner.node.create_publisher(Header, TICK_DONE_TOPIC, qos.LOCKSTEP)
    return lambda stamp: publisher.publish(cdr.write_header(stamp, owner.NAME))
