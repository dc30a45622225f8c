# The nominal block, under the light and on the tables that cameras meet from day to day.
format: 1
name: seen
duration: 7

objects:
  block:
    box: [0.03, 0.03, 0.03]
    position: [[0.22, 0.32], [-0.14, -0.04], 0.015]
    rpy: [0, 0, [-0.7, 0.7]]
    mass: 0.1
    friction: 0.8

task:
  goal: {position: [[0.22, 0.32], [0.06, 0.14], 0.015]}
  success:
    - {condition: lifted, object: block, height: 0.03, once: true}
    - {condition: object_in, object: block, tolerance: 0.015}
    - {condition: gripper_open}
    - {condition: at_rest, object: block, seconds: 0.1}

perturbations:
  lighting: [0.75, 1.2]
  light_spread: [0, 0.4]
  texture: [0, 0.4]
  camera_shift: [0, 0.002]
  camera_turn: [0, 0.01]
  camera_noise: [0, 0.02]
  camera_delay: [0, 0.03]
  inference_time: [0, 0.15]
