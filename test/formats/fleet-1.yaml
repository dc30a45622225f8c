format: 1
name: ours
soak: 5
sites:
- name: floor
  class: production
  risk_budget: 2
  robots:
  - namespace: r2
  - namespace: r3
- name: lab
  class: lab
  robots:
  - namespace: r1
