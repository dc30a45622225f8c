"""A robot with feet gets wider intervals, and drift is still found."""

import numpy as np
import pytest

from sim2real_ros.robot.description import load_robot
from sim2real_ros.twin.drift import dynamics_drift
from sim2real_ros.twin.fitting import Parameter, estimates
from sim2real_ros.twin.identification import Fit
from sim2real_ros.twin.model_error import contact_error, has_feet
from support.files import ROOT

GO2 = ROOT / "examples/go2/robot.yaml"
FITTED = {"actuator_delay": 0.002, "joint_drag": 0.15}


class Linear:
    """Plenty of clean data, whose best fit is FITTED."""

    parameters = (Parameter("actuator_delay", 0.0, 0.15, 0.006), Parameter("joint_drag", 0.0, 0.9, 0.09))
    blocks = np.arange(400) // 10

    def residuals(self, values):
        random = np.random.default_rng(0)
        off = [(values[each.name] - FITTED[each.name]) / each.span for each in self.parameters]
        return 100 * random.standard_normal((400, 2)) @ off + 0.1 * random.standard_normal(400)


def drifted(twin, found):
    return [each.what for each in dynamics_drift(Linear(), Fit(twin, FITTED, found))]


@pytest.mark.parametrize(("robot", "feet"), [(GO2, True), ("balancer", False), ("amr", False)])
def test_only_a_robot_with_feet_has_a_contact_error(robot, feet):
    robot = load_robot(robot)
    assert (has_feet(robot), any(contact_error(robot, Linear.parameters))) == (feet, feet)


def test_an_error_of_the_contacts_is_covered_and_is_no_drift():
    model, true = Linear(), {"actuator_delay": 0.0035, "joint_drag": 0.0}
    narrow = estimates(model, model.parameters, FITTED)
    wide = estimates(model, model.parameters, FITTED, contact_error(load_robot(GO2), model.parameters))
    for name, value in true.items():
        assert not narrow[name].lower <= value <= narrow[name].upper
        assert wide[name].lower <= value <= wide[name].upper
    assert (drifted(true, narrow), drifted(true, wide)) == (["joint_drag"], [])
    assert (wide["actuator_delay"].determined, wide["joint_drag"].determined) == (True, False)
    assert drifted(true | {"actuator_delay": 0.02}, wide) == ["actuator_delay"]
