"""The speed of the console and the size of reports. Needs Chromium, SIM2REAL_DATA and an idle machine.

    ./run exec python benchmarks/pages.py [rollback] [robots] [sizes] [demo] [--rounds N]

rollback  from the click on Roll back until the supervisor's event is heard, against a bare service call
robots    the same beside 200 simulated robots, and how soon the page shows a robot that is chosen
sizes     the reports of a 20 s Go2 canary, of a Go2 shadow that fills its replay, and of 8 h of shadow
demo      `sim2real demo --console`, with its buttons pressed
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from rclpy.signals import SignalHandlerOptions
from rounds import interleaved, kept, parser_for
from std_msgs.msg import String
from std_srvs.srv import Trigger

from sim2real_ros import pipeline
from sim2real_ros.ros import qos
from sim2real_ros.stages.domain import PrivateDomain, on_localhost

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "test"))
from support.browser import chromium, console, new_page, shows  # noqa: E402
from support.commands import SIM2REAL, started, until  # noqa: E402
from support.floor import Floor  # noqa: E402
from support.peers import Peer  # noqa: E402

GO2, ROBOTS = ROOT / "examples" / "go2", 200


def crowd(state: str) -> None:
    """Nodes that repeat a real supervisor's state at its rate. They share one DDS participant."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    bare: Any = {"enable_rosout": False, "start_parameter_services": False}
    nodes = [rclpy.create_node("canary_supervisor", namespace=f"/hall/r{n}", **bare) for n in range(ROBOTS)]
    publishers = [each.create_publisher(String, "canary_supervisor/state", qos.BEST_EFFORT) for each in nodes]
    while True:
        for each in publishers:
            each.publish(String(data=state))
        time.sleep(0.2)


@contextmanager
def canary_and_console(robots: int) -> Iterator[tuple[Peer, Any]]:
    with ExitStack() as stack:
        folder, peer = Path(stack.enter_context(tempfile.TemporaryDirectory())), stack.enter_context(Peer())
        os.environ["XDG_STATE_HOME"] = str(folder)
        stack.enter_context(Floor(folder, peer).running())
        if robots:
            states = peer.heard(String, "canary_supervisor/state", qos.BEST_EFFORT)
            stack.enter_context(
                started([sys.executable, __file__, "--crowd", until(lambda: states)[-1].data])
            )
        url = stack.enter_context(console(cwd=folder)).url
        page = stack.enter_context(new_page(stack.enter_context(chromium())))
        page.goto(url)
        until(
            lambda: (
                sum(e["age"] is not None for e in page.request.get(f"{url}api/live").json()["robots"])
                > robots
            )
        )
        yield peer, page


def one_rollback(by: str, robots: int) -> dict[str, float]:
    with canary_and_console(robots) as (peer, page):
        heard, figures = list[float](), {}
        peer.node.create_subscription(
            String,
            "canary_supervisor/events",
            lambda each: "operator_rollback" in each.data and heard.append(time.time()),
            10,
        )
        page.evaluate("addEventListener('click', () => (window.clicked = Date.now() / 1000), true)")
        time.sleep(3)
        if robots:
            page.click(f"button[data-robot='{peer.namespace}']")
            page.wait_for_function(
                "() => document.querySelector('.cards') && (window.shown = Date.now() / 1000)"
            )
            figures["chosen"] = page.evaluate("shown - clicked")
            ages = [
                e["age"] for _ in range(50) for e in page.request.get(f"{page.url}api/live").json()["robots"]
            ]
            figures["oldest"] = max(ages)
        shows(page, "#headline", "The candidate drives")
        if by == "page":
            page.click("#rollback")
            began = page.evaluate("clicked")
        else:
            peer._clients["canary_supervisor/rollback"] = peer.node.create_client(
                Trigger, "canary_supervisor/rollback"
            )
            time.sleep(1)
            began = time.time()
            peer.ask("rollback")
        return figures | {"rollback": until(lambda: heard)[0] - began}


def print_rounds(rounds: list[dict[str, Any]]) -> None:
    for name, figures in rounds[0].items():
        for key in figures:
            values = [1e3 * each[name][key] for each in rounds]
            print(
                f"{name}, {key}: {statistics.median(values):.0f} ms ({min(values):.0f} to {max(values):.0f})"
            )


def rollback(work: Path, count: int) -> None:
    print_rounds(interleaved(work, count, {by: partial(one_rollback, by, 0) for by in ("service", "page")}))


def robots(work: Path, count: int) -> None:
    print_rounds(interleaved(work, count, {"robots": partial(one_rollback, "page", ROBOTS)}))


def sizes(work: Path, _count: int) -> None:
    go2 = [GO2 / f"{name}.yaml" for name in ("robot", "robot_lab", "himloco")]
    runs = {"go2_canary": ("canary", *go2, 20), "go2_shadow": ("shadow", *go2, 120)}
    runs["amr_8_hours"] = ("shadow", "amr", "amr/v2", "amr/v1", 8 * 3600)

    def size(name: str, stage: str, robot: str, policy: str, incumbent: str, seconds: int) -> list[float]:
        options = {"incumbent": incumbent, "duration": seconds, "plant": "mujoco", "transport": "direct"}
        result = pipeline.run_stage(stage, robot, policy, out=work / name, **options)
        return [(work / name / "report.html").stat().st_size / 1e6, result.metrics["driven_seconds"]]

    for name, run in runs.items():
        print(
            "{}: {:.2f} MB, for {:.0f} s".format(
                name, *kept(work / f"{name}.json", partial(size, name, *run))
            ),
            flush=True,
        )


def demo(work: Path, _count: int) -> None:
    words = [*SIM2REAL, "demo", "--console", "--port", 0, "--out", tempfile.mkdtemp(dir=work)]
    began = time.monotonic()
    with (
        started(words, stdout=subprocess.PIPE, text=True) as process,
        chromium() as browser,
        new_page(browser) as page,
    ):
        page.goto(next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line))))
        shows(page, "#headline", "drives")
        print(f"A robot drives after {time.monotonic() - began:.0f} s.")
        for button, confirmed in (("#rollback", "Rolled back: "), ("#stop", "Stopped: ")):
            page.click(button)
            shows(page, "#outcome", confirmed)
        page.click("#arm")
        page.click("#yes")
        shows(page, "#outcome", "Armed: ")
        page.click("nav a[href='#fleet']")
        page.get_by_role("button", name="Pause").click()
        shows(page, "#outcome", "Paused: ")
    print("Roll back, Stop, Arm and Pause were confirmed.")


def main() -> None:
    parts = {each.__name__: each for each in (rollback, robots, sizes, demo)}
    parser = parser_for(__doc__, "pages")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--crowd", metavar="STATE", help="for the part `robots`")
    arguments = parser.parse_args()
    if arguments.crowd:
        crowd(arguments.crowd)
    environment = on_localhost(os.environ, (domain := PrivateDomain()).number)
    os.environ.clear()
    os.environ.update(environment)
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.work, arguments.rounds)
    domain.release()


if __name__ == "__main__":
    main()
