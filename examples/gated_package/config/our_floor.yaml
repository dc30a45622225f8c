format: 1
name: our_floor
duration: 4
commands: [{time: 0, velocity: [0.2, 0, 0]}]
success:
  at_end: [{quantity: distance_from_start, above: 0.2}]
perturbations:
  actuator_delay: {samples: [0.062, 0.066, 0.071, 0.080]}
  floor_friction: [0.5, 0.9]
