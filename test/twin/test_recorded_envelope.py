"""A canary's envelope as rules that a scenario can judge."""

import msgspec
import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.schema import without_defaults
from sim2real_ros.incidents.archive import Trigger
from sim2real_ros.robot.description import load_robot
from sim2real_ros.twin.recording import read_recording
from sim2real_ros.twin.replay.recorded_envelope import envelope_rules
from support.files import write_yaml
from support.recordings import recorded, stage_result

BALANCER = load_robot("balancer")
WHEEL_RADIUS = 0.1


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    bag = recorded(tmp_path_factory.mktemp("run"), "balancer", "balancer/v1", duration=2.0)
    return read_recording(bag, BALANCER)


def rules_of(recording, *trigger):
    event = Trigger(recording.origin + 1_900_000_000, "rollback", *trigger)
    return {each.name: each.when for each in envelope_rules(BALANCER, recording, event, tracks=False)}


def failure(folder, when, robot="balancer", **keys):
    success = {"never": [{"name": "ours", "when": when}]}
    scenario = {"format": 1, "name": "ours", "duration": 2, "success": success} | keys
    file = write_yaml(folder / "ours.yaml", scenario)
    result = stage_result(folder / "out", "sim", robot, f"{robot}/v1", scenario=str(file))
    return next((each for each in result["reasons"] if "`ours`" in each), None)


@pytest.mark.parametrize(
    ("trigger", "share"), [(("left_envelope", "sag", 0.3, 0.2), 0.8), (("failed_rehearsal",), 0.65)]
)
def test_a_limit_on_sag_becomes_a_share_of_the_incumbents_height(recording, trigger, share):
    sag = rules_of(recording, *trigger)["envelope.sag"][0]
    assert (sag.quantity, sag.below) == ("height_over_feet", pytest.approx(share * WHEEL_RADIUS, abs=0.001))


def test_only_the_limit_that_was_broken_holds_from_the_start(recording):
    rules = rules_of(recording, "left_envelope", "height", 0.05, 0.06)
    assert rules["envelope.height"][0].below == 0.06
    assert [name for name, when in rules.items() if when[-1].quantity != "time"] == ["envelope.height"]


def test_a_scenario_judges_the_height_over_the_feet_from_a_given_time(recording, tmp_path):
    height, time = rules_of(recording, "failed_rehearsal")["envelope.sag"]
    assert failure(tmp_path, without_defaults([height, time])) is None
    too_high = msgspec.structs.replace(height, below=1.1 * WHEEL_RADIUS)
    assert "At 1.02 s" in failure(tmp_path, without_defaults([too_high, time]))


@pytest.mark.parametrize("quantity", ["oscillation", "saturation"])
def test_a_rule_on_what_the_robot_lacks_is_refused(tmp_path, quantity):
    with pytest.raises(InputError, match=f"uses `{quantity}`, and amr has no"):
        failure(tmp_path, [{"quantity": quantity, "below": 0.1}], "amr", goals=[{"position": [1, 0]}])
