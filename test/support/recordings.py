"""Bags of simulated runs, as the flight recorder writes them."""

from pathlib import Path

import yaml

from sim2real_ros.files.schema import without_defaults
from sim2real_ros.files.storage import write_json
from sim2real_ros.metrics.records import plain
from sim2real_ros.robot.description import load_robot
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import Request
from sim2real_ros.stages.running import run_stage
from sim2real_ros.twin.recording import read_recording
from support.files import ROOT, write_yaml


def shipped_robot(folder, name, **changes):
    """A copy of a shipped robot's file that works from `folder`."""
    source = ROOT / "config" / "robots"
    robot = yaml.safe_load((source / f"{name}.yaml").read_text())
    for section, key in ((robot, "model"), (robot["simulation"], "world"), (robot["simulation"], "scenario")):
        section.update({key: str(source / section[key])} if key in section else {})
    robot["simulation"] |= changes.pop("simulation", {})
    return write_yaml(folder / f"{name}.yaml", robot | {"recorder": {"before": 60}} | changes)


def stage_result(out, stage, robot, policy, **options):
    options = {"plant": "mujoco", "transport": "direct"} | options
    return plain(
        run_stage(plan_for(Request(stage=stage, robot=str(robot), policy=policy, out=out, **options))).result
    )


def recorded(out, robot, policy, **options):
    return Path(stage_result(out, "sim", robot, policy, record=True, **options)["incidents"][0])


def commands_of(folder, policy, scenario, seed):
    """What the balancer's policy had applied, with every node in a process of its own."""
    write_json(folder / "scenario.yaml", without_defaults(scenario))
    options = {"transport": "topics", "scenario": str(folder / "scenario.yaml"), "seed": seed}
    found = read_recording(
        recorded(folder / "run", "balancer", str(policy), **options), load_robot("balancer")
    )
    return found.commands.values[[each == "incumbent" for each in found.sources]]
