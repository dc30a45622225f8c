# One goal from the range of the training.
format: 1
name: reach
duration: 5

task:
  goal:
    position: [[0.35, 0.65], [-0.2, 0.2], [0.15, 0.5]]
    rpy: [0, 1.570796, [-3.14, 3.14]]
  success: [{condition: tool_at, tolerance: 0.05, angle: 0.35}]
  within: 4
  at_end: true
