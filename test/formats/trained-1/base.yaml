# Written by `sim2real train`. lineage.yaml says from what.

format: 1
name: balancer/v3+estimator
model: network/model.onnx
rate: 50.0
joints: [left_wheel, right_wheel]

observations:
  - {term: gravity}
  - {term: angular_velocity}
  - {term: joint_velocity}
  - {term: command, axes: [vx, wz]}
  - {term: last_action, history: 6}

history_order: newest_first
history_layout: term

references:
  - input: [0.03, -0.05, -0.09, -0.1, 0.06, 0.08, 0.02, 0.05, 0.01, 0.09, 0.06, -0.1, 0.07, -0.09, 0.05,
        -0.06, 0.07, 0.01, -0.04, -0.02, -0.09, -0.08]
    output: [0.229096, 0.36769]
  - input: [0.03, 0.03, 0.02, -0.02, 0.1, 0.1, 0.04, 0.03, 0.04, -0.02, -0.07, 0.04, 0.01, -0.04, 0.0, 0.08,
        0.09, -0.03, 0.01, -0.04, 0.02, -0.03]
    output: [0.303244, 0.283173]

actions: [{type: effort, scale: 3.0}]

estimator:
  model: estimator/model.onnx
  observations:
    - {term: gravity, history: 2}
    - {term: angular_velocity, history: 2}
    - {term: joint_velocity, history: 2}
    - {term: joint_effort, history: 2}
    - {term: last_action, history: 6}
  history: 3
  history_order: newest_first
  history_layout: term
  recurrent: [{input: average, output: next_average}]
  references:
    - input: [0.043, 0.0, -0.999, 0.042, 0.0, -0.999, 0.029, -0.099, -0.693, 0.015, -0.099, -0.691, 3.154,
          0.406, 3.125, 0.517, 0.075, -0.006, 0.218, 0.263, -0.007, -0.01, 0.116, 0.112, -0.066, -0.069,
          0.022, -0.002, 0.064, 0.077, 0.066, 0.072]
      output: [0.043556]
    - input: [0.023, -0.002, -1.0, 0.017, -0.004, -1.0, 0.015, 0.064, -0.459, 0.015, 0.092, -0.449, 1.689,
          -0.134, 1.394, -0.471, 0.204, 0.221, -0.082, -0.033, 0.093, 0.075, 0.174, 0.152, 0.064, 0.069,
          -0.026, -0.01, -0.17, -0.168, -0.03, -0.038]
      output: [0.042818]
  estimates: [{name: actuator_delay, error: 0.0499}]
