format: 1
name: walk
duration: 8
commands: [{time: 0, velocity: [0.5, 0, 0]}]
