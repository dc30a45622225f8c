"""The names of the signals that a robot and its site publish besides the sensors."""

EMERGENCY_STOP, PERMIT = "emergency_stop", "permit"
INTERVENTION, PROTECTIVE_STOP = "intervention", "protective_stop"
TEMPERATURE, BATTERY = GAUGES = "temperature", "battery"
# The keys under `topics`.
SITE_SIGNALS = (EMERGENCY_STOP, PERMIT, INTERVENTION, PROTECTIVE_STOP, *GAUGES)
# Whether the robot obeys its driver adapter.
IN_CONTROL, IN_CONTROL_TOPIC = "in_control", "driver_bridge/in_control"
ALL_WELL_WHEN_TRUE = (PERMIT, IN_CONTROL)
# The cell's word on an episode. Like every signal it is passed on as a number: its place in this list.
EPISODE = "episode"
EPISODE_WORDS = BEGIN, SUCCESS, FAILURE, ABORT = "start", "success", "failure", "abort"

# Keys for the topics that the robot file's `tf` and `navigation` name.
TF_TOPICS = TF, TF_STATIC = "tf", "tf_static"
STATUS_TOPICS = GOAL_STATUS, CONTROL_STATUS = "goal_status", "control_status"
