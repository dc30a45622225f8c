format: 1
name: errand
duration: 10
repeat_every: 10
commands:
  - {time: 0, velocity: [0.0, 0, 0.0]}
  - {time: 1, velocity: [0.5, 0, 0.0]}
  - {time: 4, velocity: [0.5, 0, 0.6]}
  - {time: 7, velocity: [0.2, 0, -0.4]}
  - {time: 9, velocity: [0.0, 0, 0.0]}
