"""Runs the sim stage on Gazebo Harmonic and on Jetty, and prints what each found.

    ./run exec python benchmarks/second_gazebo.py [--out DIR]

The first call installs the Harmonic environment, about 5 GB.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from environment import children

RUN = Path(__file__).resolve().parents[1] / "run"


def sim_stage(gazebo: str, out: Path) -> tuple[bool, str]:
    """Return whether the stage passed, and a line that describes the run."""
    file = out / "result.json"
    file.unlink(missing_ok=True)
    command = [RUN, "run", "sim", "--robot", "balancer", "--policy", "balancer/v3", "--out", out]
    status = children.run(command, env={**os.environ, "SIM2REAL_GAZEBO": gazebo})
    if not file.exists():
        return False, f"no result, exit status {status}"
    result = json.loads(file.read_text(encoding="utf-8"))
    line = f"{result['verdict']}  {result.get('trace_sha256')}  {result['provenance'].get('simulator')}"
    return status == 0 and result["verdict"] == "pass", line


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(tempfile.gettempdir(), "sim2real-second-gazebo"))
    out = parser.parse_args().out
    children.exit_on_signals()
    outcomes = {gazebo: sim_stage(gazebo, out / gazebo) for gazebo in ("harmonic", "jetty")}
    for gazebo, (_, line) in outcomes.items():
        print(f"{gazebo:9} {line}")
    return 0 if all(passed for passed, _ in outcomes.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
