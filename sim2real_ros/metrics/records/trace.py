"""What the supervisor or the comparator saw and sent, for a report's replay."""

from msgspec import Struct

# One value for each frame. None where it was not known.
Column = list[float | None]


class ChannelTrace(Struct):
    """A joint, or an axis of a base, in the quantity that the policy commands."""

    name: str
    quantity: str
    unit: str
    measured: Column
    sent: Column
    incumbent: Column
    candidate: Column


class QuantityTrace(Struct):
    name: str
    values: Column
    limits: Column


class TraceRecord(Struct):
    stamps: list[int]
    # x, y, z and w of the base, and the position of each of the robot's joints.
    orientation: list[Column]
    joints: list[Column]
    channels: list[ChannelTrace]
    quantities: list[QuantityTrace]
