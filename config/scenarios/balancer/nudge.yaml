format: 1
name: nudge
duration: 3
commands: [{time: 0, velocity: [0.2, 0, 0]}]
perturbations:
  actuator_delay: [0.06, 0.08]
  push_force: [0, 4]
  push_interval: 1.5
