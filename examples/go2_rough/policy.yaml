# The go2_omniverse project's policy for Isaac Lab's rough-terrain task.
format: 1
name: go2_rough
model: ${SIM2REAL_DATA}/policies/go2_rough/policy.onnx
rate: 50

joints:
  - FL_hip_joint
  - FR_hip_joint
  - RL_hip_joint
  - RR_hip_joint
  - FL_thigh_joint
  - FR_thigh_joint
  - RL_thigh_joint
  - RR_thigh_joint
  - FL_calf_joint
  - FR_calf_joint
  - RL_calf_joint
  - RR_calf_joint
default_pose: {"*L_hip_joint": 0.1, "*R_hip_joint": -0.1, "F*_thigh_joint": 0.8, "R*_thigh_joint": 1.0, "*_calf_joint": -1.5}

observations:
  - {term: linear_velocity}
  - {term: angular_velocity}
  - {term: gravity}
  - {term: command}
  - {term: joint_position}
  - {term: joint_velocity}
  - {term: last_action}
  # Isaac Lab subtracts 0.5 and then clips to [-1, 1]. A contract clips first.
  - term: height_scan
    grid: {size: [1.6, 1.0], resolution: 0.1, ordering: xy}
    clip: [-0.5, 1.5]
    offset: 0.5

actions:
  - {type: position, scale: 0.25, kp: 25, kd: 0.5}
