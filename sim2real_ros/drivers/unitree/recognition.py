"""Tells from a ROS graph's topics that a Unitree robot is on it. Its bare DDS topics show there too."""

from collections.abc import Iterable, Sequence

_EXAMPLES = {
    "unitree_go": ("a Go2, B2 or H1", "examples/go2/unitree.yaml"),
    "unitree_hg": ("a G1 or H1-2", "examples/g1/unitree.yaml"),
}
_MOTION_SWITCHER = "/api/motion_switcher/request"
_ROBOT_FILE = (
    "  driver: {adapter: unitree, params: {interface: eth0}}   # the interface that the robot is on",
    "  command: {type: joint_targets, timeout: 0.1}",
    "  topics: {operator: remote/cmd_vel, emergency_stop: remote/stop,",
    "           temperature: motor_temperature, battery: battery_state}",
)


def recognize(topics_and_types: Iterable[tuple[str, Sequence[str]]]) -> list[str]:
    """Takes what rclpy's `get_topic_names_and_types` gives. Returns no lines if there is no such robot.

    The first line says what was found. Indented lines are for the robot file.
    """
    types = dict(topics_and_types)
    families = [each for each in _EXAMPLES if f"{each}/msg/LowState" in types.get("/lowstate", ())]
    if not families:
        return []
    if len(families) > 1:
        return ["Unitree: /lowstate has both message families, so two robots share this network. Keep one."]
    robots, example = _EXAMPLES[families[0]]
    lines = [
        f"Unitree: /lowstate is {families[0]}/msg/LowState, as on {robots}.",
        f"Start from {example}, or put this in the robot file:",
        *_ROBOT_FILE,
    ]
    if _MOTION_SWITCHER not in types:
        lines.append(
            "No motion switcher is on the graph. If this is Unitree's simulator, use "
            "`params: {interface: lo, domain: 1, motion_switcher: false}`."
        )
    return [*lines, "Nothing else may write /lowcmd while the robot is armed. See docs/unitree.md."]
