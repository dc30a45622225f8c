"""The same result from any workers and from the cache, whatever goes wrong with them."""

import datetime
import shutil
import signal
import threading
import time

import psutil
import pytest
import yaml

from sim2real_ros.evaluation.campaign import Campaign
from sim2real_ros.evaluation.suite import load_suite
from sim2real_ros.evaluation.workers.dispatch import Dispatcher
from sim2real_ros.evaluation.workers.processes import Processes
from sim2real_ros.evaluation.workers.quiet_hours import QuietHours
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.robot.description import load_robot
from support.commands import until
from support.files import ROOT, write_yaml
from support.suites import after_the_first_episode, essence, evaluated, simulators, write_suite

VARIED = {"perturbations": {"actuator_delay": [0, 0.05], "packet_loss": 0.05}}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    suite = write_suite(tmp_path_factory.mktemp("suite"), VARIED, episodes=6)
    result = evaluated(suite, engine="gazebo", no_cache=True)
    assert (result["verdict"], len(result["trace_sha256"])) == ("pass", 64)
    return suite, essence(result)


def test_two_workers_agree_with_one_though_one_is_killed(reference):
    watch = after_the_first_episode(lambda: simulators()[0].send_signal(signal.SIGKILL))
    result = evaluated(reference[0], watch, engine="gazebo", no_cache=True, workers=2)
    assert essence(result) == reference[1]
    assert [event["text"] for event in result["events"]] == ["crashed (Killed)"]
    assert simulators() == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.thorough
def test_a_dask_cluster_agrees_though_a_worker_is_killed_and_the_files_are_gone(reference, tmp_path):
    distributed = pytest.importorskip("distributed")
    own = shutil.copytree(ROOT / "config", tmp_path / "own" / "config").parent
    shutil.copytree(ROOT / "worlds", own / "worlds")
    files = {
        "robot": str(own / "config/robots/balancer.yaml"),
        "policy": str(own / "config/policies/balancer/v3.yaml"),
    }
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:

        def watch(campaign):
            shutil.rmtree(own)
            after_the_first_episode(psutil.Process(cluster.workers[0].pid).kill)(campaign)

        address = cluster.scheduler_address
        result = evaluated(reference[0], watch, engine="gazebo", no_cache=True, scheduler=address, **files)
    assert essence(result) == reference[1]
    until(lambda: not simulators())


def test_a_hang_is_retried(tmp_path):
    watch = after_the_first_episode(lambda: simulators()[0].send_signal(signal.SIGSTOP))
    result = evaluated(write_suite(tmp_path, episode_timeout=6), watch)
    assert (result["verdict"], result["events"][0]["text"]) == ("pass", "hung for 6 s")


@pytest.mark.thorough
def test_a_slow_episode_is_no_hang(tmp_path):
    def crawl():
        """For twice the time-out it runs only a hundredth of the time."""
        for _ in range(12):
            worker.suspend(), time.sleep(0.99), worker.resume(), time.sleep(0.01)

    def slow_down():
        nonlocal worker
        worker = simulators()[0]
        crawling.start()

    worker, crawling = None, threading.Thread(target=crawl)
    suite = write_suite(tmp_path, {"duration": 60}, episode_timeout=6, episodes=2)
    result = evaluated(suite, after_the_first_episode(slow_down))
    crawling.join()
    assert (result["metrics"]["episodes"], result["events"]) == (2, [])


def test_an_episode_that_never_ends_is_lost_and_neither_passes_nor_fails(tmp_path):
    result = evaluated(write_suite(tmp_path, {"duration": 1000}, episode_timeout=0.01, episodes=8))
    assert (result["verdict"], result["trace_sha256"]) == ("inconclusive", None)
    assert (result["metrics"]["lost_episodes"], result["metrics"]["success_rate"]) == (8, None)
    assert not list((tmp_path / "cache").rglob("*"))


@pytest.mark.thorough
def test_the_cache_answers_only_the_same_question(tmp_path):
    suite = write_suite(tmp_path, episodes=2)

    def computed(**options):
        return evaluated(suite, **options)["timing"]["computed_episodes"]

    first, again = evaluated(suite), evaluated(suite)
    assert (essence(again), again["timing"]["computed_episodes"]) == (essence(first), 0)

    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    entries[0].write_bytes(entries[0].read_bytes()[:-1] + b"?")
    mended = evaluated(suite)
    assert essence(mended) == essence(first)
    assert (mended["timing"]["computed_episodes"], mended["timing"]["damaged_cache_entries"]) == (1, 1)

    world = tmp_path / "world.sdf"
    world.write_text((ROOT / "worlds/flat.sdf").read_text().replace("<mu>1.0", "<mu>0.9"))
    model = tmp_path / "model.sdf"
    model.write_text((ROOT / "worlds/models/balancer.sdf").read_text().replace("<mass>5.0", "<mass>5.1"))
    robot = yaml.safe_load((ROOT / "config/robots/balancer.yaml").read_text())
    robot = write_yaml(tmp_path / "robot.yaml", robot | {"model": "model.sdf"})
    for change in (
        {"policy": "balancer/v1"},
        {"world": str(world)},
        {"robot": str(robot)},
        {"set": ["payload=0.1"]},
    ):
        assert computed(**change) == 2, change
    assert computed(episodes=3) == 1


def test_no_episode_starts_in_quiet_hours(tmp_path):
    now, said = [datetime.datetime.fromisoformat("2027-01-04 12:00")], []
    robot = load_robot("balancer")
    dispatcher = Dispatcher(
        Processes(), quiet=QuietHours("06:00-22:00"), say=said.append, clock=lambda: now[0]
    )
    suite, policies = (
        load_suite(write_suite(tmp_path), robot),
        {"candidate": load_policy("balancer/v3", robot)},
    )
    running = threading.Thread(target=Campaign(robot, policies, suite, "mujoco", 0, dispatcher).run)
    running.start()
    try:
        assert until(lambda: said) == ["Quiet hours: waiting until Mon 22:00."]
        assert dispatcher.timing()["computed_episodes"] == 0
        now[0] += datetime.timedelta(hours=10)
        running.join(60)
        assert dispatcher.timing()["computed_episodes"] == 5
    finally:
        dispatcher.close()
