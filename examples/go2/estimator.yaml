# An estimator for a walking policy: sim2real train --base POLICY --learn estimator
format: 1

duration: 4
commands: {vx: [-0.4, 0.9], vy: [-0.3, 0.3], wz: [-0.6, 0.6], hold: 2}

randomization:
  ranges:
    actuator_delay: [0, 0.03]
    payload: [0, 6]
    floor_friction: [0.15, 1.0]
    motor_strength: [0.95, 1.05]

estimator: {estimates: [actuator_delay, payload, floor_friction], steps: 80000}
