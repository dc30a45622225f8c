# The himloco walking policy of the rl_sar project, which sees six frames of history.
format: 1
name: himloco
model: ${SIM2REAL_DATA}/policies/go2/himloco/policy.converted.onnx
rate: 50

joints:
  - FL_hip_joint
  - FL_thigh_joint
  - FL_calf_joint
  - FR_hip_joint
  - FR_thigh_joint
  - FR_calf_joint
  - RL_hip_joint
  - RL_thigh_joint
  - RL_calf_joint
  - RR_hip_joint
  - RR_thigh_joint
  - RR_calf_joint
default_pose:
  "?L_hip_joint": 0.1
  "?R_hip_joint": -0.1
  "F?_thigh_joint": 0.8
  "R?_thigh_joint": 1.0
  "*_calf_joint": -1.5

observations:
  - {term: command, scale: [2.0, 2.0, 0.25]}
  - {term: angular_velocity, scale: 0.25}
  - {term: gravity}
  - {term: joint_position}
  - {term: joint_velocity, scale: 0.05}
  - {term: last_action}
observation_clip: 100
history: 6
history_order: newest_first
history_layout: frame
history_fill: zeros

actions:
  - type: position
    scale: {"*_hip_joint": 0.125, "*_thigh_joint": 0.25, "*_calf_joint": 0.25}
    kp: 40
    kd: 1
    action_min: -100
    action_max: 100
