# Another site: a load, a ramp, a polished floor and an IMU that sits a little askew.
format: 1
name: other_floor
duration: 6
commands:
  - {time: 0, velocity: [0.0, 0, 0.0]}
  - {time: 1, velocity: [0.4, 0, 0.0]}
perturbations:
  payload: [0.0, 1.0]
  floor_friction: [0.4, 1.0]
  slope: [-0.01, 0.01]
  motor_strength: [0.9, 1.1]
  imu_bias: {mean: 0.0, deviation: 0.001}
