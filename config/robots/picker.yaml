# A table-top arm with a reach of 0.5 m, whose two-finger gripper has a command topic of its own.
format: 1
name: picker
model: ../../worlds/models/picker.sdf

joints:
  pan: {position: [-2.6, 2.6], velocity: 3, effort: 15}
  shoulder: {position: [-1.2, 1.9], velocity: 3, effort: 20}
  elbow: {position: [-1.5, 1.4], velocity: 3, effort: 15}
  wrist_pitch: {position: [-2.2, 2.2], velocity: 4, effort: 6}
  wrist_roll: {position: [-3, 3], velocity: 4, effort: 3}
  left_grip: {position: [-0.002, 0.04], velocity: 0.3, effort: 20}
  right_grip: {position: [-0.002, 0.04], velocity: 0.3, effort: 20}

arm:
  tool: {link: hand, xyz: [0, 0, -0.082], radius: 0.025}
  compensates_gravity: true
  gripper: {joints: [left_grip, right_grip], open: 0.035, closed: 0}
  workspace: {min: [0.05, -0.4, 0], max: [0.5, 0.4, 0.5]}
  keep_out:
    # Where the operator reaches in.
    hatch: {min: [0.42, -0.4, 0], max: [0.7, 0.4, 0.2]}
  table: 0
  margin: 0.004
  stopping_time: 0.12
  tool_speed: 0.5
  force: 40
  singularity: 60
objects:
  block: {}
cameras: {top: {}, wrist: {}}
episodes: {timeout: 6}

topics: {wrench: wrench, gripper: gripper_command}
command: {type: joint_targets, timeout: 0.25, kp: {"*_grip": 800}, kd: {"*_grip": 30}}
limits: {target_margin: 0.05, position_tolerance: {"*_grip": 0.01}}
start:
  pose: {pan: 0, shoulder: 0.1, elbow: 0.35, wrist_pitch: -0.45, wrist_roll: 0, "*_grip": 0.035}
  kp: &kp {pan: 200, shoulder: 300, elbow: 200, wrist_pitch: 40, wrist_roll: 15, "*_grip": 800}
  kd: &kd {pan: 8, shoulder: 12, elbow: 7, wrist_pitch: 1, wrist_roll: 0.5, "*_grip": 30}
  speed: 1.5
  tolerance: 0.2
safe_command: {mode: hold, kd: *kd}

# A narrower margin takes more episodes: about twice as many for half of it.
canary: {compare: [{cost: success, margin: 0.2}, {cost: cycle_time}]}
timing: {sensor_timeout: 0.25, incumbent_missed_deadlines: 10}
# Two episodes, so that an incident holds the candidate's last one.
recorder: {before: 20}
budgets: {missed_deadlines: 0.1, loss: 0.1}

simulation:
  start_spread: 0.002
  noise: {joint_position: 0.0001, joint_velocity: 0.005}
  cameras:
    top: {xyz: [0.55, 0, 0.32], rpy: [0, 0.85, 3.1416], width: 48, height: 48, field_of_view: 0.85}
    wrist: {link: hand, xyz: [0.045, 0, -0.032], rpy: [0, 1.15, 3.1416], width: 48, height: 48, field_of_view: 1.6}
  scenario: ../scenarios/picker/cell.yaml
  link: {delay: 0.005, jitter: 0.001, loss: 0.005}
