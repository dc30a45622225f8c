format: 1
name: nudge
duration: 3
commands: [{time: 0, velocity: [0.2, 0, 0]}]
perturbations:
  push_force: [0, 2]
  push_interval: 1.5
