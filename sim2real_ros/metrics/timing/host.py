"""Temperature, CPU and memory of the computer that runs the nodes."""

import math
import platform
from pathlib import Path

import psutil

from sim2real_ros.metrics.records.timing import HostRecord
from sim2real_ros.metrics.series import Series


def _hottest_sensor() -> float:
    try:
        readings = psutil.sensors_temperatures()
    except OSError:
        return math.nan
    return max((entry.current for entries in readings.values() for entry in entries), default=math.nan)


def _throttle_count() -> int | None:
    """Rises when the processor is slowed for heat or power. Intel and the Raspberry Pi say so."""
    files = [
        *Path("/sys/devices/system/cpu").glob("cpu*/thermal_throttle/*_throttle_count"),
        *Path("/sys/devices/platform").glob("soc*/*firmware/get_throttled"),
    ]
    try:
        return sum(int(file.read_text(), 16) for file in files) if files else None
    except (OSError, ValueError):
        return None


class HostLoad:
    def __init__(self) -> None:
        self._throttled_before = _throttle_count()
        self._series = Series("cpu", "memory", "temperature")
        self._peaks = dict.fromkeys(("cpu", "memory", "temperature"), -math.inf)
        # CPU use is measured between calls, so the first one only starts the count.
        psutil.cpu_percent()

    def sample(self, stamp: int) -> None:
        values = (psutil.cpu_percent() / 100, psutil.virtual_memory().percent / 100, _hottest_sensor())
        self._series.add(stamp, *values)
        for name, value in zip(self._peaks, values, strict=True):
            if value > self._peaks[name]:
                self._peaks[name] = value

    def record(self) -> HostRecord:
        peaks = {name: peak if math.isfinite(peak) else None for name, peak in self._peaks.items()}
        throttled = None if self._throttled_before is None else _throttle_count() != self._throttled_before
        computer = platform.node(), platform.machine(), psutil.cpu_count()
        return HostRecord(*computer, peaks, throttled, self._series.record())
