"""The published policies, imported from their converted ONNX files and the makers' models."""

from sim2real_ros.cli.main import main
from support.files import ROOT

SOURCES = {
    "himloco": (
        "go2/himloco/policy.converted.onnx",
        "go2/base.yaml",
        "go2/himloco/config.yaml",
        "go2/go2.urdf",
    ),
    "robot_lab": (
        "go2/robot_lab/policy.converted.onnx",
        "go2/robot_lab/config.yaml",
        "go2/base.yaml",
        "go2/go2.urdf",
    ),
    "g1_lstm": ("g1_lstm/policy.converted.onnx", "g1_lstm/config.yaml", "g1_lstm/g1_12dof.urdf"),
    "g1_29dof": ("g1_29dof/policy.onnx", "g1_29dof/deploy.yaml", "g1_29dof/g1_29dof.urdf"),
}


def run_import(out, policy, *configs_and_model, order=None):
    *configs, model = configs_and_model
    return main(
        [
            "import",
            f"--policy={policy}",
            f"--model={model}",
            f"--out={out}",
            *(f"--config={each}" for each in configs),
            *([f"--joint-order={order}"] if order else []),
        ]
    )


def published(name, data, out):
    """The folder with robot.yaml and policy.yaml."""
    if name == "go1":
        return ROOT / "examples" / "go1"
    # Stated, to save the time of trying the others.
    order = "model" if name == "g1_lstm" else None
    assert run_import(out, *(data / "policies" / each for each in SOURCES[name]), order=order) == 0
    return out
