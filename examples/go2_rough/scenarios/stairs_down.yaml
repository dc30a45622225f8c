format: 1
name: stairs_down
duration: 6
perturbations: {stair_drop: [0.05, 0.13], start_yaw: [-0.3, 0.3]}
success:
  at_end: [{quantity: distance_from_start, above: 3.5}]
