format: 1
name: loaded
duration: 8
commands: [{time: 0, velocity: [0.5, 0, 0.2]}]
perturbations:
  payload: [0, 3]
  floor_friction: [0.5, 1.0]
  motor_strength: [0.9, 1.1]
  slope: [-0.05, 0.05]
