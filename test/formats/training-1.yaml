format: 1
name: sample
policy:
  rate: 50
  joints:
  - left_wheel
  - right_wheel
  observations:
  - term: gravity
    scale:
    - 1
    - 0
    - 0
  - term: angular_velocity
    scale:
    - 0
    - 1
    - 1
  - term: joint_velocity
  - term: command
    axes:
    - vx
    - wz
  - term: last_action
    history: 2
  actions:
  - type: effort
    scale: 3.0
  network:
    kind: linear
    bias: false
    mirror:
      swapped:
      - - left_wheel
        - right_wheel
duration: 1
commands:
  vx:
  - -0.5
  - 0.5
  wz:
  - -0.8
  - 0.8
  hold: 4
rewards:
- term: alive
  weight: 4
- term: tracking_error
  weight: -2
  cap: 1
- term: turn_error
  weight: -0.3
  cap: 3
- term: tilt_rate
  weight: -0.05
  cap: 10
- term: action
  weight: -0.1
- term: action_change
  weight: -2
randomization:
  method: progressive
  ranges:
    actuator_delay:
    - 0
    - 0.1
    payload:
    - 0
    - 1.5
    floor_friction:
    - 0.4
    - 1.0
    motor_strength:
    - 0.85
    - 1.15
    sensor_noise:
    - 1
    - 2
    push_force:
    - 0
    - 10
optimizer:
  steps: 600
  population: 4
  episodes: 2
validation:
  episodes: 1
estimator:
  estimates:
  - actuator_delay
  steps: 1500
  hidden:
  - 4
  history: 3
  smoothing: 0.1
correction:
  bound: 0.05
  network:
    kind: linear
