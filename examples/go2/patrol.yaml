# Starts, stops, turns and sidesteps, as an operator would ask for them.
format: 1
name: patrol
duration: 20
repeat_every: 20
commands:
  - {time: 0, velocity: [0.5, 0, 0]}
  - {time: 4, velocity: [0.8, 0, 0.5]}
  - {time: 7, velocity: [0, 0, 0]}
  - {time: 9, velocity: [0.3, 0.3, 0]}
  - {time: 12, velocity: [-0.4, 0, 0]}
  - {time: 15, velocity: [0.6, 0, -0.6]}
  - {time: 18, velocity: [0.5, 0, 0]}
