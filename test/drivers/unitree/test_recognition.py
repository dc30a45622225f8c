import pytest
import yaml

from sim2real_ros.drivers.unitree.recognition import recognize

SWITCHER = ("/api/motion_switcher/request", ["unitree_api/msg/Request"])


@pytest.mark.parametrize(("family", "example"), [("unitree_go", "go2"), ("unitree_hg", "g1")])
def test_a_robot_is_told_by_the_type_of_its_state(family, example):
    lines = recognize([("/lowstate", [f"{family}/msg/LowState"]), SWITCHER])
    assert f"examples/{example}/unitree.yaml" in lines[1]
    keys = yaml.safe_load("\n".join(line for line in lines if line.startswith(" ")))
    assert keys["driver"] == {"adapter": "unitree", "params": {"interface": "eth0"}}
    assert "motion_switcher: false" not in " ".join(lines)


def test_the_simulator_has_no_motion_switcher():
    assert "motion_switcher: false" in " ".join(recognize([("/lowstate", ["unitree_go/msg/LowState"])]))


def test_two_families_are_one_too_many():
    (line,) = recognize([("/lowstate", ["unitree_go/msg/LowState", "unitree_hg/msg/LowState"])])
    assert "both" in line


def test_other_robots_get_no_advice():
    assert recognize([("/lowstate", ["std_msgs/msg/String"]), ("/odom", ["nav_msgs/msg/Odometry"])]) == []
