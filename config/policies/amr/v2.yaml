# Faster, but trained in an aisle with nobody in it.
format: 1
name: amr/v2
model: v2.onnx
rate: 10

observations:
  - {term: scan, input: scan, count: 48, max_range: 4.0}
  - {term: goal, input: goal, form: polar}

actions:
  - {type: base_velocity, axes: [vx, wz], target_min: [0, -1.8], target_max: [1.5, 1.8]}
