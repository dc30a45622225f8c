# Among people, as amr/v1.
format: 1
name: amr/trained

scenarios: [amr/shift_change, amr/shift_change, amr/shift_change, amr/restocked]

policy:
  rate: 10
  observations:
    - {term: scan, count: 48, max_range: 4.0}
    - {term: goal, form: polar}
  actions:
    - {type: base_velocity, axes: [vx, wz], target_min: [0, -1.8], target_max: [1.5, 1.8]}
  network: {kind: steering}

# In seconds of travel time.
rewards:
  - {term: alive, weight: -1}
  - {term: intervention, weight: -30}
  - {term: failure, weight: -100}

# The scenarios have their own.
randomization: {ranges: {}}

optimizer: {steps: 100000, population: 10, episodes: 4, spread: 0.15}
