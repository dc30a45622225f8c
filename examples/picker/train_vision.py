"""Trains `picker/vision` on the CPU, to imitate `picker/v1`, which knows where the block is.

    python examples/picker/train_vision.py FOLDER [--episodes N] [--steps N]

It needs torch. The demonstrations are kept in the folder, and the model is written there as vision.onnx.
"""

import argparse
import multiprocessing
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from sim2real_ros.kinematics.arm import arm_of
from sim2real_ros.kinematics.poses import quaternion_of
from sim2real_ros.loop.lockstep import DirectNodes
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.robot import rotations
from sim2real_ros.robot.commands import INCUMBENT, POSITION, Applied
from sim2real_ros.robot.description import Robot, load_robot
from sim2real_ros.sim.episode import play
from sim2real_ros.sim.scenario.scenario_file import scenario_for

CHUNK, EVERY, BATCH = 24, 2, 96
# What the network calls 1: of x, y, z and the yaw, and of the gripper.
UNITS = np.array([0.03, 0.03, 0.03, 0.3, 0.5], np.float32)
# How often the demonstrator is pushed off its way, for each tick, and how far, in rad of each joint.
KICK_CHANCE, KICK = 0.02, np.array([0.05, 0.04, 0.05, 0, 0.2, 0, 0])


@cache
def demonstrator() -> tuple[Robot, Policy]:
    robot = load_robot("picker")
    return robot, load_policy("picker/v1", robot)


def demonstration(seed: int) -> dict[str, Any]:
    """Each frame has the targets of the next ticks, up to a push, which nothing in the frame foretells."""
    (robot, policy), random = demonstrator(), np.random.default_rng(seed)
    arm, scenario, ticks = arm_of(robot), scenario_for(robot, "picker/seen", seed), []
    assert scenario.task
    policy.reset()
    nodes, gripper = DirectNodes(robot, {INCUMBENT: policy}, policy.period), robot.gripper

    def pose_of(position: Any) -> list[float]:
        tool = arm.tool(position)
        return [*tool[:3, 3], rotations.yaw(quaternion_of(tool[:3, :3])), gripper.opening(position)]

    def watch(samples: Mapping[str, Any], _: object, applied: Applied) -> None:
        if applied.source != INCUMBENT or applied.command is None or policy.memory.last_command is None:
            return
        here, command = pose_of(samples["joint_states"].position), policy.memory.last_command
        is_kicked = here[2] > 0.045 and random.random() < KICK_CHANCE
        ticks.append((samples, here, pose_of(command[POSITION]), is_kicked))
        if is_kicked:
            step = KICK * random.standard_normal(len(KICK))
            step[3] = -step[1] - step[2]
            command[POSITION] += step

    nodes.watch = watch
    # It goes on after the success, so that the last frames have a whole chunk.
    play(
        robot,
        replace(scenario, duration=4.2, task=replace(scenario.task, at_end=True)),
        seed,
        nodes,
        "mujoco",
    )
    rows: dict[str, list[Any]] = {key: [] for key in ("top", "wrist", "state", "block", "targets", "known")}
    for index in range(0, min(len(ticks) - 1, 100), EVERY):
        (samples, here, _, _), ahead = ticks[index], ticks[index : index + CHUNK]
        ahead += ahead[-1:] * (CHUNK - len(ahead))
        for name in ("top", "wrist"):
            rows[name].append(np.rint(samples[f"camera/{name}"].unpack().pixels * 255).astype(np.uint8))
        block = samples["object/block"].pose
        turn = 4 * (rotations.yaw(block.rotation) - here[3])
        rows["state"].append([*here[:4], *samples["task_goal"].pose.translation, here[4]])
        rows["block"].append(
            [*np.subtract(block.translation, here[:3]) / UNITS[:3], np.sin(turn), np.cos(turn)]
        )
        rows["targets"].append([each[2] for each in ahead])
        rows["known"].append(np.cumsum([False, *(each[3] for each in ahead[:-1])]) == 0)
    return {
        key: np.array(each, np.uint8 if key in ("top", "wrist") else np.float32) for key, each in rows.items()
    }


def network() -> Any:
    import torch
    from torch import nn

    def eye() -> Any:
        layers = [nn.Conv2d(3, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 24, 4, 2, 1), nn.ReLU()]
        return nn.Sequential(
            *layers, nn.Conv2d(24, 24, 4, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(24 * 36, 64), nn.ReLU()
        )

    class Network(nn.Module):
        """It first estimates where the block is, which the demonstrations teach too."""

        def __init__(self) -> None:
            super().__init__()
            self.top, self.wrist = eye(), eye()
            self.find = nn.Sequential(nn.Linear(128 + 8, 128), nn.SiLU(), nn.Linear(128, 5))
            self.plan = nn.Sequential(nn.Linear(5 + 8 + 3, 192), nn.SiLU(), nn.Linear(192, 192), nn.SiLU())
            self.plan.extend([nn.Linear(192, 192), nn.SiLU(), nn.Linear(192, CHUNK * 5)])

        def parts(self, top: Any, wrist: Any, state: Any) -> tuple[Any, Any]:
            top, wrist = (each.float().permute(0, 3, 1, 2) / 64 - 2 for each in (top, wrist))
            middle = torch.tensor([0.27, 0, 0.06, 0, 0.27, 0.1, 0.015, 0.7])
            known = (state - middle) / torch.tensor([0.04, 0.08, 0.03, 0.4, 0.04, 0.04, 1, 0.2])
            block = self.find(torch.cat([self.top(top), self.wrist(wrist), known], 1))
            to_goal = (state[:, 4:7] - state[:, :3]) / 0.03
            steps = self.plan(torch.cat([block, known, to_goal], 1)).reshape(-1, CHUNK, 5)
            return block, torch.cat([state[:, :4], state[:, 7:]], 1)[:, None] + steps * torch.tensor(UNITS)

        def forward(self, top: Any, wrist: Any, state: Any) -> Any:
            return self.parts(top, wrist, state)[1]

    return Network()


def train(frames: Mapping[str, Any], steps: int, out: Path) -> None:
    import torch

    torch.manual_seed(0)
    data, model = {key: torch.from_numpy(each) for key, each in frames.items()}, network()
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        chosen = torch.randint(len(data["state"]), (BATCH,))
        batch = {key: each[chosen] for key, each in data.items()}
        block, targets = model.parts(batch["top"], batch["wrist"], batch["state"])
        acting = (
            ((targets - batch["targets"]) / torch.tensor(UNITS)).abs() * batch["known"][..., None]
        ).mean()
        seeing = (block - batch["block"]).abs().mean()
        optimizer.zero_grad()
        (acting + seeing).backward()
        optimizer.step()
        schedule.step()
        if step % 1000 == 0 or step == steps - 1:
            print(f"step {step}: acting {acting.item():.3f}, seeing {seeing.item():.3f}", flush=True)
    names = ["top", "wrist", "state"]
    example = tuple(data[name][:1] for name in names)
    torch.onnx.export(
        model.eval(),
        example,
        out,
        input_names=names,
        output_names=["actions"],
        opset_version=17,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--episodes", type=int, default=700)
    parser.add_argument("--steps", type=int, default=12000)
    arguments = parser.parse_args()
    if not (kept := arguments.folder / f"demonstrations-{arguments.episodes}.npz").exists():
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            episodes = [
                e for e in pool.map(demonstration, range(arguments.episodes)) if len(e["state"]) >= 40
            ]
        arguments.folder.mkdir(parents=True, exist_ok=True)
        np.savez(kept, **{key: np.concatenate([each[key] for each in episodes]) for key in episodes[0]})
    train(dict(np.load(kept)), arguments.steps, arguments.folder / "vision.onnx")


if __name__ == "__main__":
    main()
