"""Small suites, and their evaluation."""

import psutil

from sim2real_ros.workflows.evaluate import Evaluation, evaluate
from support.commands import result_in
from support.files import write_yaml

WALK = {"format": 1, "name": "walk", "duration": 2, "commands": [{"time": 0, "velocity": [0.1, 0, 0]}]}
DELAYED = {"duration": 3, "perturbations": {"actuator_delay": [0.07, 0.09], "payload": [0, 0.2]}}


def write_suite(folder, *scenarios, kind="golden", entry=None, **keys):
    entries = []
    for changes in scenarios or [{}]:
        scenario = WALK | changes
        path = write_yaml(folder / f"scenario_{len(entries)}.yaml", scenario)
        entries.append({"scenario": path.name, "class": kind} | (entry or {}).get(scenario["name"], {}))
    suite = {"format": 1, "name": "small", "episodes": 5, "thresholds": {"success_rate": 0.5}}
    return write_yaml(folder / "suite.yaml", suite | {"fidelity": "fast", "scenarios": entries} | keys)


def evaluated(suite, watch=lambda campaign: None, **options):
    usual = {"robot": "balancer", "policy": "balancer/v3", "engine": "mujoco", "workers": 1}
    places = {"out": suite.parent / "out", "cache": suite.parent / "cache"}
    request = Evaluation(suite=str(suite), **(usual | places | options))
    evaluate(request, watch)
    return result_in(request.out)


def simulators():
    found = []
    for child in psutil.Process().children(recursive=True):
        try:
            found += [child] * ("sim2real_ros.evaluation.workers.worker" in child.cmdline())
        except psutil.Error:
            continue
    return found


def after_the_first_episode(harm):
    def watch(campaign):
        campaign.on_episode = lambda tally, _: len(tally.episodes) == 1 and harm()

    return watch


def essence(result):
    return result["verdict"], result["trace_sha256"], result["metrics"], result["episodes"]
