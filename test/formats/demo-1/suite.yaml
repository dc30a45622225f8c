# A few seconds' check, for the demo. It is far too small to release a policy on.
format: 1
name: balancer/smoke
episodes: 9
fidelity: fast
thresholds: {success_rate: 0.7}
scenarios:
  - {scenario: balancer/nudge, class: golden}
  - {"scenario": "suite_incidents/left_envelope_b459eb23.yaml", "class": "golden", "recurrence": 1}
