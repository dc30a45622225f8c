"""HIL with the bench and the robot's side in two network namespaces: is what was injected recovered?

    ./run exec python benchmarks/two_namespaces.py [--work DIR] [--seconds N]

It needs `unshare`, `nsenter` and `ip`. Both namespaces are new, and reach only each other.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INJECTED = {
    "link_delay": 0.02,
    "link_jitter": 0.002,
    "link_loss": 0.08,
    "clock_offset": 7200.0,
    "clock_drift": 200e-6,
}


def run_both_sides(work: Path, seconds: str) -> None:
    holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
    try:
        while Path(f"/proc/{holder.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
            time.sleep(0.01)
        sides = {"robot": [], "bench": ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]}
        subprocess.run(
            ["ip", "link", "add", "robot", "type", "veth", "peer", "bench", "netns", str(holder.pid)],
            check=True,
        )
        for number, (side, enter) in enumerate(sides.items(), 1):
            for words in (
                f"address add 192.0.2.{number}/24 dev {side}",
                f"link set {side} up",
                "link set lo up",
                f"route add 224.0.0.0/4 dev {side}",
            ):
                subprocess.run([*enter, "ip", *words.split()], check=True)
        # Shared memory would take the messages round the network.
        os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="SUBNET", FASTDDS_BUILTIN_TRANSPORTS="UDPv4")
        stage = [
            "sim2real",
            "run",
            "hil",
            "--robot=balancer",
            "--policy=balancer/v3",
            "--domain=42",
            f"--duration={seconds}",
        ]
        stage += [f"--set={name}={value}" for name, value in INJECTED.items()]
        for process in [
            subprocess.Popen([*enter, *stage, f"--side={side}", f"--out={work / side}"])
            for side, enter in sides.items()
        ]:
            process.wait()
    finally:
        holder.terminate()
        holder.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-two-namespaces"))
    parser.add_argument("--seconds", default="120")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    result = arguments.work / "robot" / "result.json"
    if arguments.inside:
        run_both_sides(arguments.work, arguments.seconds)
        return 0
    if not result.exists():
        subprocess.run(
            ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv, "--inside"], check=True
        )
    metrics, missed = json.loads(result.read_text(encoding="utf-8"))["metrics"], []
    for name, injected in INJECTED.items():
        print(f"{name:13} injected {injected:<9g} recovered {metrics[name]:.6g}")
        missed.append(
            abs(metrics[name] - injected)
            > max(0.1 * injected, 0.001 * (name in ("link_delay", "link_jitter")))
        )
    return any(missed)


if __name__ == "__main__":
    sys.exit(main())
