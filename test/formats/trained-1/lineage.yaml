# Written by `sim2real train`.

format: 1
base_model: 'balancer/v3+estimator sha256:da7fb6f1ac0d05a0990a323e668f17ccaddae0ec6c4fa3c72864fd4cb48d19c9'

training_config:
  name: sample
  duration: 1.0
  commands: {vx: [-0.5, 0.5], wz: [-0.8, 0.8]}
  rewards:
    - {term: alive, weight: 4.0}
    - {term: tracking_error, weight: -2.0, cap: 1.0}
    - {term: turn_error, weight: -0.3, cap: 3.0}
    - {term: tilt_rate, weight: -0.05, cap: 10.0}
    - {term: action, weight: -0.1}
    - {term: action_change, weight: -2.0}
  randomization:
    method: progressive
    ranges:
      actuator_delay: [0.0, 0.1]
      push_force: [0.0, 10.0]
      floor_friction: [0.4, 1.0]
      payload: [0.0, 1.5]
      motor_strength: [0.85, 1.15]
      sensor_noise: [1.0, 2.0]
  optimizer: {steps: 600, episodes: 2, population: 4, method: es}
  validation: {episodes: 1}
  learned: correction
  network: {kind: linear, hidden: [32, 32]}
  seed: 0
  steps: 800
  ranges:
    actuator_delay: [0.0, 0.1]
    push_force: [0.0, 10.0]
    floor_friction: [0.4, 1.0]
    payload: [0.0, 1.5]
    motor_strength: [0.85, 1.15]
    sensor_noise: [1.0, 2.0]
  fitted: {}

simulator: MuJoCo 4.2.0

assets:
  robot: 'sha256:54a2eeebfccae5912796f2ee12d40bef2831e9a576dfffd8d077528b31710e6a'
  scenarios: 'sha256:44a177dc0852a11777772d3080af3d3f68ca728f664de23ac9b77bf2f2366654'
