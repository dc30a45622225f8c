# The robot_lab walking policy of the rl_sar project.
format: 1
name: robot_lab
model: ${SIM2REAL_DATA}/policies/go2/robot_lab/policy.converted.onnx
rate: 50
# Measured in Gazebo by `sim2real limits --only delay`.
operating_limits: {delay: 0.01}

joints:
  - FR_hip_joint
  - FR_thigh_joint
  - FR_calf_joint
  - FL_hip_joint
  - FL_thigh_joint
  - FL_calf_joint
  - RR_hip_joint
  - RR_thigh_joint
  - RR_calf_joint
  - RL_hip_joint
  - RL_thigh_joint
  - RL_calf_joint
default_pose: {"*_hip_joint": 0.0, "*_thigh_joint": 0.8, "*_calf_joint": -1.5}

observations:
  - {term: angular_velocity, scale: 0.25}
  - {term: gravity}
  - {term: command}
  - {term: joint_position}
  - {term: joint_velocity, scale: 0.05}
  - {term: last_action}
observation_clip: 100

actions:
  - type: position
    scale: {"*_hip_joint": 0.125, "*_thigh_joint": 0.25, "*_calf_joint": 0.25}
    kp: 20
    kd: 0.5
    action_min: -100
    action_max: 100
