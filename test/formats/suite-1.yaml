format: 1
name: sample
episodes: 30
fidelity: fast
calibration_error: 0.1
thresholds: {success_rate: 0.9, collision_rate: 0.1, instability: 0.5, completion_time: {percentile: 75, seconds: 20}}
scenarios:
  - {scenario: scenario-1-with-goals.yaml, class: human, incident_cost: 100, recurrence: 2, thresholds: {intervention_rate: 0.2}}
margins: [{perturbation: actuator_delay, up_to: 0.1, resolution: 0.01, seeds: 2}]
