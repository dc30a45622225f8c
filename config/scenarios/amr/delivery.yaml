format: 1
name: delivery
duration: 35
goals: [{position: [10, 0]}]
perturbations:
  start_y: [-1.0, 1.0]
  start_yaw: [-1.0, 1.0]
