"""latency_monitor, and in its process the recorders that the command line names. They only listen."""

import importlib
import sys

from sim2real_ros.nodes.latency_monitor import LatencyMonitor
from sim2real_ros.ros.process.running import run_nodes

_GUESTS = {"motion_recorder": "MotionRecorder", "flight_recorder": "FlightRecorder"}

if __name__ == "__main__":
    named = [name for name in _GUESTS if name in sys.argv]
    guests = [getattr(importlib.import_module(f"sim2real_ros.nodes.{e}"), _GUESTS[e]) for e in named]
    raise SystemExit(run_nodes(LatencyMonitor, *guests))
