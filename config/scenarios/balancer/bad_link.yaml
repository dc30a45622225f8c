# The errand across a slow and lossy link, with noisy sensors and a tiring battery.
format: 1
name: bad_link
duration: 6
commands:
  - {time: 0, velocity: [0.0, 0, 0.0]}
  - {time: 1, velocity: [0.5, 0, 0.0]}
  - {time: 4, velocity: [0.3, 0, 0.6]}
perturbations:
  actuator_delay: [0.05, 0.08]
  actuator_jitter: 0.002
  packet_loss: [0.0, 0.03]
  sensor_noise: [1, 2]
  battery_sag: [0.0, 0.15]
  push_force: [0, 8]
