format: 1
name: our_policy
model: policy.onnx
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
