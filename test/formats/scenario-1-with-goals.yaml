format: 1
name: with_goals
duration: 30
start: {linear_velocity: [0.2, 0, 0], joint_velocities: {left_wheel: 2, right_wheel: 2}}
dropouts: [{sensor: scan, time: 2, duration: 0.2}]
goals: [{position: [10, 0], tolerance: 0.4, within: 25, when: [{quantity: speed, below: 1}]}]
success:
  never: [{name: tipped, when: [{quantity: tilt, above: 0.3}], seconds: 0.1}]
  at_end: [{quantity: x, above: 9}]
interventions: [{name: close, when: [{quantity: person_distance, below: 0.2}]}]
people: [{path: [[4, 1], [4, -1]], speed: 0.6, start: 1, gives_way: false}]
perturbations:
  people: [1, 3]
  actuator_delay: {samples: [0.01, 0.03]}
  payload: {mean: 5, deviation: 1}
