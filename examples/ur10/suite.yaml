format: 1
name: ur10/reach
episodes: 30
thresholds: {success_rate: 0.8, collision_rate: 0.15, tool_error: 0.02}
# Either engine may pass it: docs/measurements.md compares them.
fidelity: fast

scenarios:
  - {scenario: scenarios/reach.yaml, class: golden, episodes: 100}
  - {scenario: scenarios/loaded.yaml, class: shift}
