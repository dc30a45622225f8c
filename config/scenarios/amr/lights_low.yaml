# Gazebo renders the lidar and the camera. Such a run does not repeat bit for bit.
format: 1
name: lights_low
duration: 35
fidelity: rendered
goals: [{position: [10, 0]}]
perturbations:
  lighting: [0.1, 1.0]
  people: 1
