# The Unitree Go2 with its driver. docs/unitree.md has the recipe.
# It adds only `driver`, `topics` and `site` to robot.yaml, so a bundle made with either file fits both.
format: 1
name: go2
model: ${SIM2REAL_DATA}/policies/go2/primitive.urdf

driver: {adapter: unitree, params: {interface: eth0}}
topics: {operator: remote/cmd_vel, emergency_stop: remote/stop, temperature: motor_temperature, battery: battery_state}
# Past the first of each pair the candidate is paused, and past the second the robot lies down.
site: {temperature: 70, stop_temperature: 80, battery: 0.2, stop_battery: 0.1}

joints:
  FL_hip_joint: {position: [-1.0472, 1.0472], velocity: 30.1, effort: 23.7}
  FL_thigh_joint: {position: [-1.5708, 3.4907], velocity: 30.1, effort: 23.7}
  FL_calf_joint: {position: [-2.7227, -0.83776], velocity: 15.70, effort: 45.43}
  FR_hip_joint: {position: [-1.0472, 1.0472], velocity: 30.1, effort: 23.7}
  FR_thigh_joint: {position: [-1.5708, 3.4907], velocity: 30.1, effort: 23.7}
  FR_calf_joint: {position: [-2.7227, -0.83776], velocity: 15.70, effort: 45.43}
  RL_hip_joint: {position: [-1.0472, 1.0472], velocity: 30.1, effort: 23.7}
  RL_thigh_joint: {position: [-0.5236, 4.5379], velocity: 30.1, effort: 23.7}
  RL_calf_joint: {position: [-2.7227, -0.83776], velocity: 15.70, effort: 45.43}
  RR_hip_joint: {position: [-1.0472, 1.0472], velocity: 30.1, effort: 23.7}
  RR_thigh_joint: {position: [-0.5236, 4.5379], velocity: 30.1, effort: 23.7}
  RR_calf_joint: {position: [-2.7227, -0.83776], velocity: 15.70, effort: 45.43}

command: {type: joint_targets, timeout: 0.1}
# Walking policies ask for torque by aiming well past where a joint can go.
limits: {target_margin: 2.5, kp: 100, kd: 10}

start:
  pose: {"*_hip_joint": 0.0, "*_thigh_joint": 0.8, "*_calf_joint": -1.5}
  kp: 60
  kd: 1
safe_command:
  sequence: [{pose: {"*_hip_joint": 0.0, "*_thigh_joint": 1.3, "*_calf_joint": -2.6}, seconds: 1.5}]
  mode: damp
  kd: 1

fall: {tilt: 1.0, height: 0.15}
envelope: {calibration: envelope.yaml, tilt: 0.3, tilt_rate: 5.0}
gate: {tracking_error: 0.25}
# The two policies' gains differ, so shadow compares the torque that each implies.
shadow: {effort: 30}

simulation:
  step: 0.002
  spawn_height: 0.35
  command: [0.5, 0, 0]
  duration: 20
  link: {delay: 0.002, jitter: 0.0005}
