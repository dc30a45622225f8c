format: 1
name: slow_link
duration: 8
commands: [{time: 0, velocity: [0.5, 0, 0]}]
perturbations:
  actuator_delay: [0.03, 0.045]
  actuator_jitter: 0.001
  sensor_noise: [1, 2]
