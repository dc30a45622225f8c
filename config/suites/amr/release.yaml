format: 1
name: amr/release
episodes: 40
thresholds:
  success_rate: 0.8
  collision_rate: 0.15
  abnormal_stop_rate: 0.15
  completion_time: {percentile: 75, seconds: 12}

scenarios:
  - scenario: amr/delivery
    class: golden
    incident_cost: 2
    recurrence: 20
    thresholds: {success_rate: 0.88, instability: 0.5}
  - {scenario: amr/worn, class: chaos, incident_cost: 5, recurrence: 3}
  - {scenario: amr/restocked, class: shift, incident_cost: 5, recurrence: 5}
  - scenario: amr/shift_change
    class: human
    episodes: 80
    incident_cost: 100
    recurrence: 2
    thresholds: {intervention_rate: 0.2, completion_time: {percentile: 75, seconds: 15}}
