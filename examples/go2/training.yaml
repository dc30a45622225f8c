# For `sim2real train --base`: a correction for a walking policy, or an estimator.
format: 1

duration: 3
commands: {vx: [0.3, 0.7], vy: [-0.1, 0.1], wz: [-0.3, 0.3], hold: 3}

rewards:
  - {term: alive, weight: 3}
  - {term: tracking_error, weight: -10, cap: 0.2}
  - {term: turn_error, weight: -0.5, cap: 1}
  - {term: tilt_rate, weight: -0.05, cap: 20}

# On top of the fitted twin. MuJoCo forgives more delay than Gazebo does, and a robot may too.
randomization:
  ranges:
    actuator_delay: [0, 0.012]
    payload: [0, 1]
    motor_strength: [0.95, 1.05]

correction:
  bound: 2.0
  network: {kind: per_joint}

optimizer: {steps: 100000, population: 8, episodes: 2, spread: 0.1}
