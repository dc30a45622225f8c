# The cube stays in the hand for 15 s, while the policy turns it towards a goal.
format: 1
name: hold
duration: 16

objects:
  # A contact has the lower friction of its two sides, so with 1 here that of each part of the hand applies.
  cube: {box: [0.07, 0.07, 0.07], mass: 0.108, friction: 1, position: [0.1, 0, 0.05], rpy: [0, -1.25, 0]}

task:
  goal: {position: [0.11, 0, 0.03], rpy: [[-3.14, 3.14], [-1.57, 1.57], [-3.14, 3.14]]}
  success: [{condition: object_in, object: cube, tolerance: 0.1}]
  within: 15
  at_end: true
  drop_height: 0.1
