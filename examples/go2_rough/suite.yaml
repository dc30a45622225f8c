format: 1
name: go2_rough/release
episodes: 20
thresholds: {success_rate: 0.7}

scenarios:
  - {scenario: scenarios/stairs_up.yaml, class: golden}
  - {scenario: scenarios/stairs_down.yaml, class: golden}
  - {scenario: scenarios/rubble.yaml, class: shift}

margins:
  - {perturbation: stair_height, up_to: 0.3, resolution: 0.01, seeds: 3}
