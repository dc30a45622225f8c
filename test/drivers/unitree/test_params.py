import msgspec
import pytest

from sim2real_ros.drivers.loading import check_adapter
from sim2real_ros.drivers.unitree import adapter
from sim2real_ros.drivers.unitree.emulator import UnitreeEmulator
from sim2real_ros.drivers.unitree.params import Params, setup_of
from sim2real_ros.files.errors import InputError
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.identity import identity_of
from support.files import ROOT
from support.unitree import MS, robot

GO2, G1 = (load_robot(ROOT / "examples" / model / "unitree.yaml") for model in ("go2", "g1"))
ANY_POSE = {"start": {}, "safe_command": {"kd": 2}, "simulation": {}}


def with_joints(folder, names, params=None):
    return robot(folder, "g1", params, joints={name: {} for name in names}, **ANY_POSE)


def test_a_go2s_front_right_leg_comes_first():
    setup = setup_of(GO2)
    assert (setup.family, setup.slots) == ("unitree_go", [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8])


def test_a_bundle_made_with_either_go2_file_fits_the_other():
    plain = load_robot(ROOT / "examples" / "go2" / "robot.yaml")
    assert identity_of(plain) == identity_of(GO2)
    assert plain.settings.simulation == GO2.settings.simulation


@pytest.mark.parametrize("lacking", [(), (13, 14), (13, 14, 20, 21, 27, 28)])
def test_every_g1_keeps_the_slots_of_the_largest(tmp_path, lacking):
    slots = [slot for slot in reversed(range(29)) if slot not in lacking]
    setup = setup_of(with_joints(tmp_path, [G1.joints[slot] for slot in slots]))
    assert (setup.family, setup.slots) == ("unitree_hg", slots)


def test_legs_alone_could_be_another_robots(tmp_path):
    with pytest.raises(InputError, match="model: g1"):
        setup_of(with_joints(tmp_path, G1.joints[:12]))
    setup = setup_of(with_joints(tmp_path, G1.joints[:12], {"model": "g1"}))
    assert (setup.slots, setup.damping) == (list(range(12)), [2] * 35)


def test_another_robot_lists_its_motors(tmp_path):
    params = {"family": "unitree_go", "motors": ["b", None, "a"], "motor_mode": {"a": 10}}
    setup = setup_of(with_joints(tmp_path, "ab", params))
    assert (setup.slots, setup.modes[:4], setup.knees) == ([2, 0], [1, 1, 10, 1], [])


@pytest.mark.parametrize(("period", "state_period"), [(100, 10), (20, 10), (5, 2.5), (2, 2)])
def test_states_come_faster_than_the_policy_ticks(period, state_period):
    assert setup_of(GO2, period * MS).state_period == state_period * MS


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"interfase": "lo"}, "`driver.params.interfase` is not a known key. Did you mean `interface`"),
        ({"interface": '"/><x'}, "`driver.params.interface` is .*ip link"),
        ({"interface": "nosuch0"}, "`driver.params.interface` is `nosuch0`, and this computer has .*lo"),
        ({"domain": 233}, "`driver.params.domain` is `233`. .* <= 232"),
        ({"motion_switcher": "maybe"}, "`driver.params.motion_switcher` is `maybe`"),
        ({"model": "g1"}, "`joints.FL_hip_joint` is in no motor slot"),
        ({"family": "unitree_go"}, "either `model`, or both"),
        ({"family": "unitree_go", "motors": ["a", "a"]}, "names `a` twice"),
        ({"family": "unitree_go", "motors": [None] * 21}, "has 21 slots"),
        ({"stop_button": ["l2"]}, "Did you mean `L2`"),
        ({"stick_speeds": [1, 1]}, "`driver.params.stick_speeds`"),
        ({"motor_mode": 0}, "from 1 to 255"),
        ({"state_rate": 20}, "under the policy's 50 Hz"),
        ({"odometry": "/a b"}, "such as rt/sportmodestate"),
    ],
)
def test_bad_params_are_named(tmp_path, params, said):
    with pytest.raises(InputError, match=f"go2.yaml: .*{said}"):
        check_adapter(robot(tmp_path, "go2", params), 20 * MS)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"driver": {"adapter": "unitree"}}, "`driver.params.interface` is missing"),
        ({"driver": {"adapter": "unitre"}}, "Did you mean `unitree`"),
        ({"safe_command": {}}, "`safe_command.kd` is 0"),
        ({"command": {"type": "joint_state"}}, "Use joint_targets"),
    ],
)
def test_a_robot_file_that_cannot_drive_it_is_refused(tmp_path, keys, said):
    with pytest.raises(InputError, match=said):
        check_adapter(robot(tmp_path, "go2", **keys), 20 * MS)


def test_the_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(adapter, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install 'sim2real_ros\[unitree\]'"):
        check_adapter(robot(tmp_path, "go2"), 20 * MS)


def test_an_interface_without_an_address_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(adapter.psutil, "net_if_addrs", lambda: {"lo": []})
    with pytest.raises(InputError, match="is `lo`, which has no IPv4 address"):
        check_adapter(robot(tmp_path, "go2"), 20 * MS)


def test_the_emulator_stays_on_loopback(tmp_path):
    with pytest.raises(InputError, match="A robot could hear"):
        UnitreeEmulator(robot(tmp_path, "go2", {"interface": "nosuch0"}))


def test_the_manual_has_every_param():
    page = (ROOT / "docs" / "unitree.md").read_text(encoding="utf-8")
    assert [each.name for each in msgspec.structs.fields(Params) if f"`{each.name}`" not in page] == []


def test_a_quaternion_order_that_would_be_applied_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"`imu\.quaternion_order` is set, but"):
        setup_of(robot(tmp_path, "go2", imu={"quaternion_order": "wxyz"}))
