# People cross the aisle and walk along it.
format: 1
name: shift_change
duration: 60
goals: [{position: [10, 0]}]
interventions:
  - name: too fast towards a person
    when:
      - {quantity: person_distance, below: 0.4}
      - {quantity: approach_speed, above: 0.6}
perturbations:
  start_y: [-1.0, 1.0]
  people: [2, 4]
  walking_speed: [0.5, 1.0]
