format: 1
site: plant_a
keys:
- key: b3aebcfd492131ef3bd4f9e6b6ea975c86e0c0d43c2e504f9944e349085731c9
  person: holder of ml_owner
  role: ml_owner
  expires: '2027-01-24T10:37:06.258+00:00'
- key: a8a2c0048a5ceae7d4819820e053e8cab2641a9d5053bb26f9ab44f8743cb434
  person: holder of operations_owner
  role: operations_owner
  expires: '2027-01-24T10:37:06.265+00:00'
- key: 3ee8f2c2dd03b3f29098c379400c70f9acf218fffe6e35093632ca8bea77c232
  person: holder of tester
  role: tester
  expires: '2027-01-24T10:37:06.276+00:00'
- key: 76c14e62a85d433a4013460765da3ba1f1f0ad8cf120721372477118937704ec
  person: holder of coordinator
  role: coordinator
  expires: '2027-01-24T10:37:06.288+00:00'
required_suites:
- name: ours
  sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
