# Imported from policy.pt, env.yaml, ur10_robot.urdf, read as Isaac Lab's env.yaml.

format: 1
name: ur10
# The weights are not shipped. README.md has the command that writes this file.
model: policy.onnx
rate: 30.0

# The joints are in Isaac's order, level by level.
joints:
  - shoulder_pan_joint
  - shoulder_lift_joint
  - elbow_joint
  - wrist_1_joint
  - wrist_2_joint
  - wrist_3_joint

default_pose:
  shoulder_pan_joint: 0.0
  shoulder_lift_joint: -1.712
  elbow_joint: 1.712
  wrist_1_joint: 0.0
  wrist_2_joint: 0.0
  wrist_3_joint: 0.0

observations:
  - {term: joint_position}
  - {term: joint_velocity}
  - {term: goal_pose, order: wxyz}
  - {term: last_action}

actions: [{type: position, scale: 0.5, kp: 800.0, kd: 40.0}]

# What the TorchScript original gave, in order from a reset. Checked at every load.
references:
  - input: [0.14, -0.23, -0.46, -0.48, 0.31, 0.41, 0.11, 0.23, 0.04, 0.44, 0.32, -0.5, 0.36, -0.47, 0.23,
        -0.32, 0.36, 0.04, -0.2, -0.08, -0.47, -0.38, 0.17, 0.15, 0.12]
    output: [-3.995059, 2.996837, 1.124133, -0.143199, -1.212215, 0.512424]
  - input: [-0.12, 0.5, 0.48, 0.19, 0.15, 0.19, -0.11, -0.36, 0.22, 0.03, -0.19, -0.01, 0.39, 0.43, -0.14,
        0.07, -0.18, 0.09, -0.16, -0.11, 0.39, -0.27, 0.12, -0.42, 0.33]
    output: [2.709863, 1.544271, 2.734703, -0.979694, 2.471513, 1.541966]
  - input: [0.29, -0.26, 0.38, -0.44, -0.16, -0.35, -0.05, 0.3, -0.27, -0.45, -0.1, -0.3, -0.41, 0.08, -0.2,
        0.17, -0.3, 0.44, -0.13, -0.39, 0.13, 0.43, -0.06, 0.45, 0.0]
    output: [-2.933231, -1.402135, 6.53178, 0.007997, 1.580388, 1.089741]
