# From 120 s under the incumbent. Runs: 6.
format: 1
false_alarms: 0.1
limits:
  tilt: 0.2
  tilt_rate: 1.24
  saturation: 0.3
  oscillation: 0.56
