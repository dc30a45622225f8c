import fcntl
import itertools
import os
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sim2real_ros.stages.domain import WAYS_OUT, PrivateDomain

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run the slowest tests too")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--thorough"):
        return
    cases = defaultdict(itertools.count)
    for item in items:
        if marker := item.get_closest_marker("thorough"):
            one_in = marker.kwargs.get("but_one_in")
            if not one_in or next(cases[item.path, item.originalname]) % one_in:
                item.add_marker(pytest.mark.skip(reason="slow: ./run test --thorough runs it"))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """Under xdist, a test in real time has the computer to itself."""
    if not hasattr(item.config, "workerinput"):
        yield
        return
    shared = Path(item.config.option.basetemp).parent
    with (shared / "turnstile").open("w") as turnstile, (shared / "computer").open("w") as computer:
        fcntl.flock(turnstile, fcntl.LOCK_EX)
        fcntl.flock(computer, fcntl.LOCK_EX if item.get_closest_marker("real_time") else fcntl.LOCK_SH)
        fcntl.flock(turnstile, fcntl.LOCK_UN)
        yield
        fcntl.flock(computer, fcntl.LOCK_UN)


@pytest.fixture(scope="session", autouse=True)
def private_domain():
    domain = PrivateDomain()
    for name in WAYS_OUT:
        os.environ.pop(name, None)
    os.environ.update(ROS_DOMAIN_ID=str(domain.number), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    yield domain.number
    domain.release()


@pytest.fixture(scope="session", autouse=True)
def own_episode_cache(tmp_path_factory):
    os.environ["SIM2REAL_EPISODE_CACHE"] = str(tmp_path_factory.mktemp("episodes"))
    os.environ.pop("SIM2REAL_QUIET_HOURS", None)


@pytest.fixture(autouse=True)
def own_latches(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def peer():
    """A plain rclpy node that spins in a thread: someone else's software."""
    from support.peers import Peer

    with Peer() as running:
        yield running


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SIM2REAL_DATA", "/nonexistent"))
    if not (folder / "policies").is_dir():
        pytest.skip("SIM2REAL_DATA does not name a folder with the outside robots' models and policies")
    return folder


@pytest.fixture(scope="module")
def browser():
    from support.browser import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("`chromium` is not on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    from support.browser import new_page

    with new_page(browser) as opened:
        yield opened
