# What the policy was trained to do. `check`, `run` and `init` use it.

format: 1
name: task
duration: 25.0

task:
  # The ranges of the training.
  goal:
    position: [[0.35, 0.65], [-0.2, 0.2], [0.15, 0.5]]
    rpy: [0.0, 1.570796, [-3.14, 3.14]]
  # Assumed: the tool must end so near to the goal, in m and rad.
  success: [{condition: tool_at, tolerance: 0.05, angle: 0.35}]
  within: 4.0
  at_end: true
  repeat: true
