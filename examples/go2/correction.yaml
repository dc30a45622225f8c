# A correction for a walking policy on a twin with delay: sim2real train --base POLICY --overlay OVERLAY
format: 1

duration: 4
commands: {vx: [-0.4, 0.9], vy: [-0.3, 0.3], wz: [-0.6, 0.6], hold: 2}

# On top of the fitted twin.
randomization:
  ranges:
    actuator_delay: [0, 0.004]
    payload: [0, 1]
    motor_strength: [0.95, 1.05]
    push_force: [0, 30]

correction:
  # In the base's action units: at most 1 rad at a knee, for robot_lab.
  bound: 4.0
  network: {hidden: [256, 128]}

optimizer: {method: hindsight, steps: 150000}
