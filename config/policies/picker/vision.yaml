# Finds the block in two images. examples/picker/train_vision.py writes the model.
format: 1
name: picker/vision
model: vision.onnx
rate: 30
joints: [pan, shoulder, elbow, wrist_pitch, wrist_roll, left_grip, right_grip]
default_pose: {pan: 0, shoulder: 0.1, elbow: 0.35, wrist_pitch: -0.45, wrist_roll: 0, "*_grip": 0.035}

observations:
  - {term: camera, camera: top, input: top, size: [48, 48, 3], resize: area, layout: hwc, scale: 255}
  - {term: camera, camera: wrist, input: wrist, size: [48, 48, 3], resize: area, layout: hwc, scale: 255}
  - {term: tool_pose, input: state, rotation: yaw}
  - {term: goal_pose, input: state, rotation: none}
  - {term: gripper, input: state}

chunk: {length: 24, execute: 12}
# From: sim2real warnings --robot picker --policy picker/vision --scenario picker/seen --seed 3000
watch: {calibration: vision.json}
actions:
  - type: tool
    axes: [x, y, z, rz]
    relative_to: zero
    target_min: {x: 0.15, y: -0.25, z: 0.019}
    target_max: {x: 0.36, y: 0.25, z: 0.25}
    kp: {pan: 200, shoulder: 300, elbow: 200, wrist_pitch: 40, wrist_roll: 15}
    kd: {pan: 8, shoulder: 12, elbow: 7, wrist_pitch: 1, wrist_roll: 0.5}
  - {type: gripper, kp: 800, kd: 30}
