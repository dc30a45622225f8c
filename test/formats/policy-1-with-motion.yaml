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

motion:
  file: clip-1.csv
  rate: 2
  anchor: [{joint: left_wheel, xyz: [0, 0.1, 0], axis: [0, 1, 0]}]
  standing: policy-1.yaml
