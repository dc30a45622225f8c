# One goal after another, in front of the arm.
format: 1
name: reach
duration: 20

task:
  goal: {position: [[0.2, 0.32], [-0.15, 0.15], [0.1, 0.25]]}
  success: [{condition: tool_at, tolerance: 0.01, seconds: 0.2}]
  repeat: true
