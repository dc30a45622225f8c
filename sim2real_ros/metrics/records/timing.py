"""Records of rates, latencies, links and the computer's load. Times are in seconds."""

from msgspec import Struct

# Columns by name. One is `stamp` in a node's record, and `time` in a result.
Curves = dict[str, list[int | float | None]]


class Percentiles(Struct):
    p50: float
    p95: float
    p99: float
    max: float


class TopicFigures(Struct):
    count: int = 0
    rate: float | None = None
    jitter: Percentiles | None = None
    age: Percentiles | None = None
    loss: float | None = None
    longest_silence: float | None = None
    clock_jumps: int = 0
    # Why each figure that is null was not measured.
    unmeasured: dict[str, str] = {}


class LoopRecord(Struct):
    ticks: int = 0
    missed: int = 0
    latency: Percentiles | None = None
    queue_delay: Percentiles | None = None
    proposal_latency: dict[str, Percentiles | None] = {}
    series: Curves = {}


class HostRecord(Struct):
    name: str = ""
    machine: str = ""
    cores: int | None = None
    peaks: dict[str, float | None] = {}
    throttled: bool | None = None
    series: Curves = {}


class ClockRecord(Struct):
    offset: float | None = None
    drift: float | None = None


class DeviceRecord(Struct):
    """Of the frames that a controller board or an actuator sent."""

    link: str = ""
    emulated: bool = False
    received: int = 0
    lost: int = 0
    reordered: int = 0
    restarts: int = 0
    round_trip: Percentiles | None = None
    loss: float | None = None
    corrupt: int | None = None
    other_version: int = 0
    reconnections: int | None = None
    error: str = ""
    throttled: bool = False
    temperature: float | None = None
    voltage: float | None = None
