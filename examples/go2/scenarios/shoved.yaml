# Bystanders push it while it walks.
format: 1
name: shoved
duration: 8
commands: [{time: 0, velocity: [0.3, 0, 0]}]
interventions:
  - {name: the handler catches it, when: [{quantity: tilt, above: 0.4}]}
perturbations:
  push_force: [30, 80]
  push_interval: 2.5
