"""What the two ends say. docs/real_time.md describes it.

The supervisor announces a socket for each proposal topic, and welcomes the runner that connects. The runner
then sends proposals, and the supervisor calls for each with its tick's stamp.
"""

import struct

from msgspec import Struct
from rclpy.qos import DurabilityPolicy, QoSProfile

from sim2real_ros.ros.channel.sockets import Address

CHANNEL_TOPIC = "canary_supervisor/channel"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# A call is a stamp alone. In a proposal, the command's doubles follow it.
STAMP = struct.Struct("=q")
WELCOME = STAMP.pack(0)
# More unread messages than this are a flood, or show a reader that was frozen. DDS deals with both.
MOST_UNREAD = 32


class Announcement(Struct):
    # The command's columns. Doubles have no names, so both ends must have the same.
    channels: tuple[str, ...]
    # By the topic's full name.
    sockets: dict[str, Address]
