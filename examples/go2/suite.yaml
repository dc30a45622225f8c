format: 1
name: go2/release
episodes: 30
thresholds: {success_rate: 0.85}

scenarios:
  - {scenario: scenarios/walk.yaml, class: golden, incident_cost: 5, recurrence: 10}
  - {scenario: scenarios/slow_link.yaml, class: chaos, incident_cost: 10, recurrence: 4}
  - {scenario: scenarios/loaded.yaml, class: shift, incident_cost: 10, recurrence: 2}
  - {scenario: scenarios/shoved.yaml, class: human, incident_cost: 20, recurrence: 1, thresholds: {intervention_rate: 0.15}}

margins:
  - {perturbation: actuator_delay, up_to: 0.1, resolution: 0.005, seeds: 4}
