# Written by sim2real demo, whose keys have no passphrase. Trust nothing real with it.
format: 1
site: "demo"
accept_emulated_hil: true
accept_simulated_floor: true
keys:
  - {"key": "784e00ceab9ae7127127d0586a3df2758711809090745090040f529c65758c28", "person": "the demo's ml_owner", "role": "ml_owner", "expires": "2028-01-01"}
  - {"key": "8f2c2007e615bc17f3c0a6b9b881033ed7337c45c9fecb6ca841344ecfd412c6", "person": "the demo's operations_owner", "role": "operations_owner", "expires": "2028-01-01"}
  - {"key": "999b93fbd328d61e589b65e1b95b612693e66704380c2e9c77d2c4b072f4df11", "person": "the demo's tester", "role": "tester", "expires": "2028-01-01"}
  - {"key": "22f4c8898e11bd9562126aa38a41633193678c9d081e594c6f2df1cc920a5aaa", "person": "the demo's coordinator", "role": "coordinator", "expires": "2028-01-01"}
required_suites:
  - {"name": "balancer/smoke", "sha256": "667a7a8cc87664f98b964174de60fda62407d4181df145a932abd0e40d11e29b", "file": "suite.yaml"}
