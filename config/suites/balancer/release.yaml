format: 1
name: balancer/release
episodes: 40
thresholds: {success_rate: 0.88, abnormal_stop_rate: 0.12}

scenarios:
  - {scenario: balancer/errand, class: golden, incident_cost: 5, recurrence: 10, thresholds: {instability: 0.25}}
  - {scenario: balancer/bad_link, class: chaos, incident_cost: 10, recurrence: 6}
  - {scenario: balancer/other_floor, class: shift, incident_cost: 10, recurrence: 2}
  - {scenario: balancer/corridor, class: human, incident_cost: 30, recurrence: 1, thresholds: {intervention_rate: 0.12}}
