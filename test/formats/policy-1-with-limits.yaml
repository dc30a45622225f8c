# Trained with randomized delay and friction.
# Written by benchmarks/train_balancer.py with seed 0.
format: 1
name: balancer/v3
model: policy-1.onnx
rate: 50
joints: [left_wheel, right_wheel]

observations:
  - {term: gravity}
  - {term: angular_velocity}
  - {term: joint_velocity}
  - {term: command, axes: [vx, wz]}
  - {term: last_action, history: 6}
history_layout: term
history_order: newest_first

actions:
  - {type: effort, scale: 3.0}

references:
  - input: [0.03, -0.05, -0.09, -0.1, 0.06, 0.08, 0.02, 0.05, 0.01, 0.09, 0.06, -0.1, 0.07, -0.09, 0.05, -0.06, 0.07, 0.01, -0.04, -0.02, -0.09, -0.08]
    output: [0.127274, 0.379917]
  - input: [0.03, 0.03, 0.02, -0.02, 0.1, 0.1, 0.04, 0.03, 0.04, -0.02, -0.07, 0.04, 0.01, -0.04, 0.0, 0.08, 0.09, -0.03, 0.01, -0.04, 0.02, -0.03]
    output: [0.3299, 0.210581]

operating_limits:
  delay: 0.085
  payload: 2.4
  floor_friction: 0.25
