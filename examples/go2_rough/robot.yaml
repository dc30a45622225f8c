# The Unitree Go2 with a height map. README.md in this folder says where the model and the weights come from.
format: 1
name: go2_rough
model: ${SIM2REAL_DATA}/policies/go2/primitive.urdf

# The efforts and speeds are those that the policy was trained with.
joints:
  FL_hip_joint: {position: [-1.0472, 1.0472], velocity: 30.1, effort: 23.5}
  FL_thigh_joint: {position: [-1.5708, 3.4907], velocity: 30.1, effort: 23.5}
  FL_calf_joint: {position: [-2.7227, -0.83776], velocity: 30.1, effort: 23.5}
  FR_hip_joint: {position: [-1.0472, 1.0472], velocity: 30.1, effort: 23.5}
  FR_thigh_joint: {position: [-1.5708, 3.4907], velocity: 30.1, effort: 23.5}
  FR_calf_joint: {position: [-2.7227, -0.83776], velocity: 30.1, effort: 23.5}
  RL_hip_joint: {position: [-1.0472, 1.0472], velocity: 30.1, effort: 23.5}
  RL_thigh_joint: {position: [-0.5236, 4.5379], velocity: 30.1, effort: 23.5}
  RL_calf_joint: {position: [-2.7227, -0.83776], velocity: 30.1, effort: 23.5}
  RR_hip_joint: {position: [-1.0472, 1.0472], velocity: 30.1, effort: 23.5}
  RR_thigh_joint: {position: [-0.5236, 4.5379], velocity: 30.1, effort: 23.5}
  RR_calf_joint: {position: [-2.7227, -0.83776], velocity: 30.1, effort: 23.5}

command: {type: joint_targets, timeout: 0.1}
limits: {target_margin: 2.5, kp: 100, kd: 10}

start:
  pose: {"*L_hip_joint": 0.1, "*R_hip_joint": -0.1, "F*_thigh_joint": 0.8, "R*_thigh_joint": 1.0, "*_calf_joint": -1.5}
  kp: 60
  kd: 1
safe_command: {mode: damp, kd: 1}

# On stairs the body leans with the flight, and passes close over each edge.
fall: {tilt: 1.2, height: 0.08}
gate: {tracking_error: 0.4}

simulation:
  spawn_height: 0.35
  command: [1.0, 0, 0]
  height_map: {}
