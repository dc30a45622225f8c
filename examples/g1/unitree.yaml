# The Unitree G1 with 29 motors, and its driver. docs/unitree.md has the recipe, and the other variants.
format: 1
name: g1
model: ${SIM2REAL_DATA}/policies/g1_29dof/primitive.urdf

driver: {adapter: unitree, params: {interface: eth0}}
topics: {operator: remote/cmd_vel, emergency_stop: remote/stop, temperature: motor_temperature, battery: battery_state}
# The temperature is the higher of a motor's casing and winding, for which the maker allows 85 and 120 °C.
# A stopped G1 cannot stand, so the candidate is paused well before that.
site: {temperature: 70, stop_temperature: 85, battery: 0.3, stop_battery: 0.15}

joints:
  left_hip_pitch_joint: {position: [-2.5307, 2.8798], velocity: 32.0, effort: 88.0}
  left_hip_roll_joint: {position: [-0.5236, 2.9671], velocity: 20.0, effort: 139.0}
  left_hip_yaw_joint: {position: [-2.7576, 2.7576], velocity: 32.0, effort: 88.0}
  left_knee_joint: {position: [-0.087267, 2.8798], velocity: 20.0, effort: 139.0}
  left_ankle_pitch_joint: {position: [-0.87267, 0.5236], velocity: 37.0, effort: 50.0}
  left_ankle_roll_joint: {position: [-0.2618, 0.2618], velocity: 37.0, effort: 50.0}
  right_hip_pitch_joint: {position: [-2.5307, 2.8798], velocity: 32.0, effort: 88.0}
  right_hip_roll_joint: {position: [-2.9671, 0.5236], velocity: 20.0, effort: 139.0}
  right_hip_yaw_joint: {position: [-2.7576, 2.7576], velocity: 32.0, effort: 88.0}
  right_knee_joint: {position: [-0.087267, 2.8798], velocity: 20.0, effort: 139.0}
  right_ankle_pitch_joint: {position: [-0.87267, 0.5236], velocity: 37.0, effort: 50.0}
  right_ankle_roll_joint: {position: [-0.2618, 0.2618], velocity: 37.0, effort: 50.0}
  waist_yaw_joint: {position: [-2.618, 2.618], velocity: 32.0, effort: 88.0}
  waist_roll_joint: {position: [-0.52, 0.52], velocity: 37.0, effort: 50.0}
  waist_pitch_joint: {position: [-0.52, 0.52], velocity: 37.0, effort: 50.0}
  left_shoulder_pitch_joint: {position: [-3.0892, 2.6704], velocity: 37.0, effort: 25.0}
  left_shoulder_roll_joint: {position: [-1.5882, 2.2515], velocity: 37.0, effort: 25.0}
  left_shoulder_yaw_joint: {position: [-2.618, 2.618], velocity: 37.0, effort: 25.0}
  left_elbow_joint: {position: [-1.0472, 2.0944], velocity: 37.0, effort: 25.0}
  left_wrist_roll_joint: {position: [-1.9722, 1.9722], velocity: 37.0, effort: 25.0}
  left_wrist_pitch_joint: {position: [-1.6144, 1.6144], velocity: 22.0, effort: 5.0}
  left_wrist_yaw_joint: {position: [-1.6144, 1.6144], velocity: 22.0, effort: 5.0}
  right_shoulder_pitch_joint: {position: [-3.0892, 2.6704], velocity: 37.0, effort: 25.0}
  right_shoulder_roll_joint: {position: [-2.2515, 1.5882], velocity: 37.0, effort: 25.0}
  right_shoulder_yaw_joint: {position: [-2.618, 2.618], velocity: 37.0, effort: 25.0}
  right_elbow_joint: {position: [-1.0472, 2.0944], velocity: 37.0, effort: 25.0}
  right_wrist_roll_joint: {position: [-1.9722, 1.9722], velocity: 37.0, effort: 25.0}
  right_wrist_pitch_joint: {position: [-1.6144, 1.6144], velocity: 22.0, effort: 5.0}
  right_wrist_yaw_joint: {position: [-1.6144, 1.6144], velocity: 22.0, effort: 5.0}

command: {type: joint_targets, timeout: 0.1}
# Walking policies ask for torque by aiming well past where a joint can go.
limits: {target_margin: 3.0, kp: 400, kd: 20}

# The pose and gains of unitree_rl_lab's walking policy. They also hold the joints that a policy leaves alone.
start:
  pose:
    "*_hip_pitch_joint": -0.1
    "*_hip_roll_joint": 0.0
    "*_hip_yaw_joint": 0.0
    "*_knee_joint": 0.3
    "*_ankle_pitch_joint": -0.2
    "*_ankle_roll_joint": 0.0
    "waist_*": 0.0
    "*_shoulder_pitch_joint": 0.3
    left_shoulder_roll_joint: 0.25
    right_shoulder_roll_joint: -0.25
    "*_shoulder_yaw_joint": 0.0
    "*_elbow_joint": 0.97
    left_wrist_roll_joint: 0.15
    right_wrist_roll_joint: -0.15
    "*_wrist_pitch_joint": 0.0
    "*_wrist_yaw_joint": 0.0
  kp: {"*_hip_*": 100, "*_knee_*": 150, "*_ankle_*": 40, "waist_*": 200, "*_shoulder_*": 40, "*_elbow_*": 40, "*_wrist_*": 40}
  kd: {"*_hip_*": 2, "*_knee_*": 4, "*_ankle_*": 2, "waist_*": 5, "*_shoulder_*": 10, "*_elbow_*": 10, "*_wrist_*": 10}
  speed: 0.5
# A stopped G1 sinks down. Keep it in its harness.
safe_command: {mode: damp, kd: 8}

fall: {tilt: 1.0, height: 0.35}
envelope: {tilt: 0.3, tilt_rate: 3.0}
gate: {tracking_error: 0.25}

simulation:
  step: 0.001
  spawn_height: 0.794
  command: [0.5, 0, 0]
  # Explicit damping is unstable on the light links.
  joint_damping: {"*_hip_*": 2, "*_knee_*": 4, "*_ankle_*": 2, "waist_*": 5, "*_shoulder_*": 10, "*_elbow_*": 10, "*_wrist_*": 10}
