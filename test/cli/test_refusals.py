import pytest

from sim2real_ros.cli.main import main
from support.files import arm, arm_policy

V3 = "--robot balancer --policy balancer/v3"


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("sim --robot balancr --policy balancer/v3", "Did you mean `balancer`"),
        ("sim --robot balancer --policy absent.yaml", "absent.yaml"),
        ("sim --robot balancer --policy external", "only --incumbent"),
        (f"sim {V3} --set actuator_dely=1", "Did you mean `actuator_delay`"),
        (f"sim {V3} --set actuator_delay=40ms", "SI units"),
        (f"sim {V3} --set link_loss=0.1 --set link_loss=0.2", "twice"),
        (f"sim {V3} --seed 1 --seed 2", "twice"),
        (f"sim {V3} --seed -1", "--seed"),
        (f"sim {V3} --duration nan", "--duration"),
        (f"sim {V3} --command 0.5", "VX,VY,WZ"),
        (f"sim {V3} --world absent.sdf", "--world"),
        (f"sim {V3} --namespace my-robot", "--namespace"),
        (f"sim {V3} --incumbent balancer/v1", "drives alone"),
        (f"sim {V3} --plant external", "--bench"),
        (f"hil {V3} --clock lockstep", "wall time"),
        (f"hil {V3} --transport direct", "lockstep"),
        (f"hil {V3} --side bench", "--domain"),
        (f"shadow {V3} --plant gazebo", "--incumbent"),
        (f"shadow {V3} --incumbent balancer/v1", "--bench"),
        (f"shadow {V3} --set actuator_delay=0.1", "--plant gazebo"),
        (f"canary {V3}", "--bench"),
    ],
)
def test_bad_input_is_named_and_costs_no_earlier_result(tmp_path, capsys, words, named):
    (tmp_path / "result.json").write_text("earlier")
    assert main(["run", *words.split(), "--out", str(tmp_path)]) == 2
    assert named in capsys.readouterr().err
    assert (tmp_path / "result.json").read_text() == "earlier"


def test_an_output_that_is_a_file_is_refused(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["run", "sim", *V3.split(), "--out", str(tmp_path / "file")]) == 2
    assert "--out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"actions": [{"type": "position", "kp": 20, "kd": 1}]}, "cannot carry gains"),
        ({"rate": 30}, "whole multiple"),
    ],
)
def test_a_canary_needs_policies_that_can_take_turns(tmp_path, capsys, change, named):
    robot = arm(tmp_path, command={"type": "joint_state", "timeout": 0.1})
    old, new = arm_policy(tmp_path, robot, name="old"), arm_policy(tmp_path, robot, name="new", **change)
    files = ["--robot", robot.path, "--incumbent", old.path, "--policy", new.path, "--out", tmp_path]
    assert main(["run", "canary", "--bench", *map(str, files)]) == 2
    assert named in capsys.readouterr().err
