format: 1
name: our_suite
episodes: 14
thresholds: {success_rate: 0.8}
scenarios:
  - {scenario: our_floor.yaml, class: golden}
