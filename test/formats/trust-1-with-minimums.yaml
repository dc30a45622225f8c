format: 1
site: "demo"
accept_emulated_hil: true
accept_simulated_floor: true
keys:
  - {"key": "916be98f1ea75cde1a9e132d13d05890a24d7501048cfba5f20dd2cfdfcce9ba", "person": "the demo's ml_owner", "role": "ml_owner", "expires": "2028-01-01"}
  - {"key": "a52d7ef80868ce040eddf796b178e85c99cf19767f8f3cc54812c67813aaf282", "person": "the demo's operations_owner", "role": "operations_owner", "expires": "2028-01-01"}
  - {"key": "83734977770429bc1a51125c73a434da0c756a3007edb7ff0ec32689d67eca13", "person": "the demo's tester", "role": "tester", "expires": "2028-01-01"}
  - {"key": "7ccd2ac3119ed25e84f83190a4c38e5e3b543b0375aa197f0b737a2a517f2332", "person": "the demo's coordinator", "role": "coordinator", "expires": "2028-01-01"}
required_suites:
  - {"name": "balancer/smoke", "sha256": "a6a1f6099fb3f557ba2f1348c2fd831931f681db2b0f4e4976d8f5ebcff0b0a6"}
accept_perturbations: [payload]
minimums:
  hil: {seconds: 8, link_delay: 0.02}
  shadow: {seconds: 9, distance: 2.5}
  canary: {seconds: 15, command_range: 0.3, comparisons: 1}
