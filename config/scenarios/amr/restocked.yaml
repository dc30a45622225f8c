# The aisle as the night shift left it, with a load on the robot.
format: 1
name: restocked
duration: 35
goals: [{position: [10, 0]}]
perturbations:
  start_y: [-1.0, 1.0]
  layout_shift: [0.0, 0.4]
  payload: [0, 30]
  patch_friction: [0.4, 0.8]
  slope: [-0.02, 0.02]
