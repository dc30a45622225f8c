# The Go1 joystick policy of MuJoCo Playground: a bare ONNX file, with `sim2real import`'s questions answered.
format: 1
name: playground
model: ${SIM2REAL_DATA}/policies/go1/policy.onnx
rate: 50

joints:
  [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
   RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
default_pose: {"?R_hip_joint": 0.1, "?L_hip_joint": -0.1, "*_thigh_joint": 0.9, "*_calf_joint": -1.8}

observations:
  # Training measured the velocity at the IMU, which is off the base's origin.
  - {term: linear_velocity, at: [-0.01592, -0.06659, -0.00617]}
  - {term: angular_velocity}
  - {term: gravity}
  - {term: joint_position}
  - {term: joint_velocity}
  - {term: last_action}
  - {term: command}

actions:
  - {type: position, scale: 0.5, kp: 35, kd: 0.5}
