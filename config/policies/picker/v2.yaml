# As v1, with a grip that is gentle enough to leave no mark. A heavy or oily block slips out of it.
format: 1
name: picker/v2
model: v2.onnx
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
