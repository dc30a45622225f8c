"""What our subscriptions get from someone else's reliable publisher, and what they cost it.

    ./run exec python benchmarks/dds.py [camera] [frozen] [--work DIR]

camera  the share of a 30 Hz camera's frames that a best-effort subscription gets, and that ours gets
frozen  the longest call to `publish` while the reader is stopped for 25 s: best effort, reliable, and ours

It uses the RMW of its environment. Each finished case is kept in DIR.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from rclpy.qos import HistoryPolicy, QoSProfile
from rclpy.serialization import serialize_message
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import Image

from sim2real_ros.files.storage import write_json
from sim2real_ros.robot.time import SECOND
from sim2real_ros.ros import qos
from sim2real_ros.ros.feeds.feed import Feed, Wants
from sim2real_ros.ros.probe import Probe
from sim2real_ros.stages.domain import PrivateDomain, on_localhost

# Seconds: for discovery, of counting frames, and of a freeze that outlasts DDS's lease.
SETTLING, COUNTING, FROZEN = 6, 10, 25
VGA, HD = 640 * 480 * 3, 1280 * 720 * 3
# History, messages a second, and bytes.
DRIVERS = [("last", 500, 500), ("last", 30, VGA), ("all", 500, 500), ("all", 100, 500), ("all", 30, VGA)]


def publish(topic: str, history: str, rate: int, size: int, seconds: int) -> None:
    """Prints how many messages it sent after settling, and the longest that one took."""
    with closing(Probe("")) as probe:
        profile = QoSProfile(depth=5, history=HistoryPolicy[f"KEEP_{history.upper()}"])
        publisher = probe.node.create_publisher(Image, topic, profile)
        messages = [serialize_message(Image(height=counted, data=bytes(size))) for counted in (0, 1)]
        while not publisher.get_subscription_count():
            time.sleep(0.05)
        print(flush=True)
        began = due = time.monotonic()
        sent, longest, errors = 0, 0.0, 0
        while (now := time.monotonic()) < began + SETTLING + seconds:
            counted = now > began + SETTLING
            try:
                publisher.publish(messages[counted])
            except RuntimeError:
                errors += 1
            sent, longest = sent + counted, max(longest, counted * (time.monotonic() - now))
            due = max(due + 1 / rate, now)
            time.sleep(max(due - time.monotonic(), 0))
        print(json.dumps({"sent": sent, "longest": longest, "errors": errors}), flush=True)
        time.sleep(1)


def read(reader: str, *topics: str) -> None:
    """Prints how many counted messages came, once it is asked to end."""
    over, heard = [], [0]
    signal.signal(signal.SIGTERM, lambda *_: over.append(True))

    def count(data: bytes, _arrival: int) -> None:
        heard[0] += data[20]  # `height`

    with closing(Probe("")) as probe:
        for topic in topics:
            if reader == "ours":
                Feed(probe.loop, Image, topic, count, Wants.ALL)
            else:
                probe.loop.listen(
                    Image, topic, count, qos.RELIABLE if reader == "reliable" else qos.BEST_EFFORT
                )
        while not over:
            probe.loop.turn(SECOND // 20)
    print(heard[0])


@contextmanager
def child(*words: object) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, __file__, "--child", json.dumps(words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def camera(reader: str, size: int) -> str:
    with (
        child("read", reader, "camera") as reading,
        child("publish", "camera", "last", 30, size, COUNTING) as driver,
    ):
        sent = json.loads(driver.communicate()[0])["sent"]
        reading.terminate()
        return f"{int(reading.communicate()[0])} of {sent} frames"


def frozen(reader: str) -> str:
    topics = [f"driver_{number}" for number in range(len(DRIVERS))]
    with ExitStack() as stack:
        reading = stack.enter_context(child("read", reader, *topics))
        cases = zip(topics, DRIVERS, strict=True)
        drivers = [stack.enter_context(child("publish", topic, *case, FROZEN + 2)) for topic, case in cases]
        for driver in drivers:
            assert driver.stdout
            driver.stdout.readline()
        time.sleep(SETTLING)
        reading.send_signal(signal.SIGSTOP)
        time.sleep(FROZEN)
        reading.send_signal(signal.SIGCONT)
        found = [json.loads(driver.communicate()[0]) for driver in drivers]
    return "".join(
        f"\n  keep {history}, {rate} Hz, {size} bytes: {each['longest'] * 1e3:.0f} ms, "
        f"{each['sent']} sent, {each['errors']} errors"
        for (history, rate, size), each in zip(DRIVERS, found, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["camera", "frozen"])
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-dds"))
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        role, *words = arguments.child
        publish(*words) if role == "publish" else read(*words)
        return
    domain = PrivateDomain()
    environment = on_localhost(os.environ, domain.number)
    os.environ.clear()
    os.environ.update(environment)
    cases: dict[str, Callable[[], str]] = {
        f"camera {size} {reader}": partial(camera, reader, size)
        for size in (VGA, HD)
        for reader in ("best_effort", "ours")
    }
    cases |= {f"frozen {reader}": partial(frozen, reader) for reader in ("best_effort", "reliable", "ours")}
    for name, measure in cases.items():
        if name.split()[0] in arguments.parts:
            path = arguments.work / get_rmw_implementation_identifier() / f"{name.replace(' ', '-')}.json"
            if not path.exists():
                write_json(path, measure())
            print(f"{name}: {json.loads(path.read_text(encoding='utf-8'))}", flush=True)


if __name__ == "__main__":
    main()
