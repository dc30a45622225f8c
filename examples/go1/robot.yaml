# The Unitree Go1, from unitreerobotics/unitree_ros.
format: 1
name: go1
model: ${SIM2REAL_DATA}/policies/go1/go1.urdf

joints:
  FR_hip_joint: {position: [-0.863, 0.863], velocity: 30.1, effort: 23.7}
  FR_thigh_joint: {position: [-0.686, 4.501], velocity: 30.1, effort: 23.7}
  FR_calf_joint: {position: [-2.818, -0.888], velocity: 20.06, effort: 35.55}
  FL_hip_joint: {position: [-0.863, 0.863], velocity: 30.1, effort: 23.7}
  FL_thigh_joint: {position: [-0.686, 4.501], velocity: 30.1, effort: 23.7}
  FL_calf_joint: {position: [-2.818, -0.888], velocity: 20.06, effort: 35.55}
  RR_hip_joint: {position: [-0.863, 0.863], velocity: 30.1, effort: 23.7}
  RR_thigh_joint: {position: [-0.686, 4.501], velocity: 30.1, effort: 23.7}
  RR_calf_joint: {position: [-2.818, -0.888], velocity: 20.06, effort: 35.55}
  RL_hip_joint: {position: [-0.863, 0.863], velocity: 30.1, effort: 23.7}
  RL_thigh_joint: {position: [-0.686, 4.501], velocity: 30.1, effort: 23.7}
  RL_calf_joint: {position: [-2.818, -0.888], velocity: 20.06, effort: 35.55}

command: {type: joint_targets, timeout: 0.1}
limits: {target_margin: 3.0, kp: 100, kd: 10}

start:
  pose: {"?R_hip_joint": 0.1, "?L_hip_joint": -0.1, "*_thigh_joint": 0.9, "*_calf_joint": -1.8}
  kp: 35
  kd: 0.5
safe_command: {mode: damp, kd: 0.5}

fall: {tilt: 1.0, height: 0.13}
envelope: {tilt: 0.3, tilt_rate: 3.0}
gate: {tracking_error: 0.25}

simulation:
  spawn_height: 0.3
  command: [0.5, 0, 0]
