# The same with a light tool and a slow link, which the training did not have.
format: 1
name: loaded
duration: 5

task:
  goal:
    position: [[0.35, 0.65], [-0.2, 0.2], [0.15, 0.5]]
    rpy: [0, 1.570796, [-3.14, 3.14]]
  success: [{condition: tool_at, tolerance: 0.05, angle: 0.35}]
  within: 4
  at_end: true

perturbations: {payload: [0, 0.5], actuator_delay: [0, 0.01], joint_bias: 0.002}
