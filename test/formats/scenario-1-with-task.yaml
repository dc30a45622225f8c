# A shift in the cell: one block after another, as they come from the line.
format: 1
name: cell
duration: 20

objects:
  block:
    box: [0.03, 0.03, 0.03]
    position: [[0.22, 0.32], [-0.14, -0.04], 0.015]
    rpy: [0, 0, [-0.7, 0.7]]
    mass: [0.15, 0.4]
    friction: [0.28, 0.48]

task:
  goal: {position: [[0.22, 0.32], [0.06, 0.14], 0.015]}
  success:
    - {condition: lifted, object: block, height: 0.03, once: true}
    - {condition: object_in, object: block, tolerance: 0.015}
    - {condition: gripper_open}
    - {condition: at_rest, object: block, seconds: 0.1}
  repeat: true
