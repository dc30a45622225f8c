# An old robot on a bad network.
format: 1
name: worn
duration: 35
goals: [{position: [10, 0]}]
perturbations:
  start_y: [-1.0, 1.0]
  actuator_delay: [0.0, 0.1]
  actuator_jitter: 0.01
  packet_loss: [0.0, 0.08]
  sensor_noise: [1, 3]
  range_bias: [-0.03, 0.03]
  dead_beams: [0.0, 0.3]
  battery_sag: [0.0, 0.3]
  odometry_bias: [-0.01, 0.01]
