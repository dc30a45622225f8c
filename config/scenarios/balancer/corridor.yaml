# It waits while someone brushes past, and is then called away and halted.
format: 1
name: corridor
duration: 6
commands:
  - {time: 0, velocity: [0.0, 0, 0.0]}
  - {time: 3, velocity: [0.4, 0, 0.0]}
  - {time: 5, velocity: [0.0, 0, 0.0]}
people:
  - {path: [[-1.5, 0.47], [8, 0.47]], gives_way: false}
interventions:
  - {name: someone catches it, when: [{quantity: tilt, above: 0.3}]}
perturbations:
  walking_speed: [0.8, 1.4]
  contact_force: [2, 8]
  start_yaw: [-0.5, 0.0]
