# Picks up the block, and puts it down at the goal. examples/picker/make_policies.py writes the model.
format: 1
name: picker/v1
model: v1.onnx
rate: 30
joints: [pan, shoulder, elbow, wrist_pitch, wrist_roll, left_grip, right_grip]
default_pose: {pan: 0, shoulder: 0.1, elbow: 0.35, wrist_pitch: -0.45, wrist_roll: 0, "*_grip": 0.035}

observations:
  - {term: object_pose, object: block, minus: tool, rotation: columns}
  - {term: goal_pose, minus: block, rotation: none}
  - {term: gripper}
  - {term: last_action}

actions:
  - type: tool
    axes: [x, y, z, rz]
    relative_to: last_target
    scale: [0.01, 0.01, 0.01, 0.08]
    action_min: -1
    action_max: 1
    kp: {pan: 200, shoulder: 300, elbow: 200, wrist_pitch: 40, wrist_roll: 15}
    kd: {pan: 8, shoulder: 12, elbow: 7, wrist_pitch: 1, wrist_roll: 0.5}
  - {type: gripper, scale: 0.5, offset: 0.5, kp: 800, kd: 30}
