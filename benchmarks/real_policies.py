"""Imports the published policies from their original files, and walks each for 20 s over topics.

    ./run exec python benchmarks/real_policies.py [--work DIR]

It needs SIM2REAL_DATA. A finished walk is kept in DIR.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from environment import children

ROOT = Path(__file__).resolve().parents[1]
# The policy, its configs and the maker's model.
ORIGINALS = {
    "himloco": ("go2/himloco/policy.pt", "go2/base.yaml", "go2/himloco/config.yaml", "go2/go2.urdf"),
    "robot_lab": ("go2/robot_lab/policy.pt", "go2/base.yaml", "go2/robot_lab/config.yaml", "go2/go2.urdf"),
    "g1_lstm": ("g1_lstm/policy.pt", "g1_lstm/config.yaml", "g1_lstm/g1_12dof.urdf"),
    "g1_29dof": ("g1_29dof/policy.onnx", "g1_29dof/deploy.yaml", "g1_29dof/g1_29dof.urdf"),
    "g1_mjlab": ("g1_mjlab/policy.onnx", "g1_29dof/g1_29dof.urdf"),
    "go1": ("go1/policy.onnx", "go1/scene_mjx_feetonly_flat_terrain.xml"),
}


def walk(name: str, out: Path) -> None:
    policy, *configs, model = (
        Path(os.environ["SIM2REAL_DATA"], "policies", each) for each in ORIGINALS[name]
    )
    sources = ["--policy", policy, "--model", model, *(f"--config={config}" for config in configs)]
    if children.run([ROOT / "run", "import", "--force", "--out", out, *sources]):
        sys.exit(f"FAILED to import {name}")
    pair = ["--robot", out / "robot.yaml", "--policy", out / "policy.yaml"]
    children.run(
        [ROOT / "run", "run", "sim", *pair, "--duration", "20", "--command", "0.5,0,0", "--out", out]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-real-policies"))
    work = parser.parse_args().work.resolve()
    children.exit_on_signals()
    results = {}
    for name in ORIGINALS:
        if not (work / name / "result.json").exists():
            walk(name, work / name)
        results[name] = json.loads((work / name / "result.json").read_text(encoding="utf-8"))
    for name, result in results.items():
        print(f"{name:10} {result['verdict']:6} {result['metrics']['mean_speed']:.2f} m/s")
    return not all(
        each["verdict"] == "pass" and abs(each["metrics"]["mean_speed"] - 0.5) <= 0.1
        for each in results.values()
    )


if __name__ == "__main__":
    sys.exit(main())
