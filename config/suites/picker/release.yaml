format: 1
name: picker/release
episodes: 30
fidelity: fast
thresholds: {success_rate: 0.85, collision_rate: 0.15, drop_rate: 0.15, peak_force: 25}

scenarios:
  - {scenario: picker/nominal, class: golden, incident_cost: 5, recurrence: 10, thresholds: {completion_time: {seconds: 5, percentile: 50}}}
  - {scenario: picker/parts, class: shift, incident_cost: 10, recurrence: 6}
  - {scenario: picker/worn, class: chaos, incident_cost: 5, recurrence: 2}
