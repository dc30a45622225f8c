# The SO-101, bolted to a table, with servos that take positions.
format: 1
name: so101
model: ${SIM2REAL_DATA}/policies/so101/so101_new_calib.urdf

joints:
  shoulder_pan: {position: [-1.91, 1.91], velocity: 5, effort: 2.9}
  shoulder_lift: {position: [-1.74, 1.74], velocity: 5, effort: 2.9}
  elbow_flex: {position: [-1.69, 1.69], velocity: 5, effort: 2.9}
  wrist_flex: {position: [-1.65, 1.65], velocity: 5, effort: 2.9}
  wrist_roll: {position: [-2.74, 2.84], velocity: 5, effort: 2.9}
  gripper: {position: [-0.17, 1.74], velocity: 5, effort: 2.9}

arm:
  tool: {link: gripper_frame_link}
  compensates_gravity: false
  gripper: {joints: [gripper], open: 1.2, closed: -0.15}
  table: 0
  margin: 0.005
  tool_speed: 0.4
episodes: {timeout: 4, between: incumbent}

# The gains, and the armature below, are those of the maker's MJCF.
command: {type: float_array, interface: position, timeout: 0.25, kp: 998, kd: 3.3, limits_effort: true}
start: {pose: 0}
safe_command: {mode: hold}

simulation:
  armature: 0.028
  scenario: reach.yaml
