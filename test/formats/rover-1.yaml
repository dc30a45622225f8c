format: 1
name: rover
command:
  type: twist
  timeout: 0.5
topics:
  command: base/cmd_vel
limits:
  base_velocity:
  - 1
  - 0
  - 2
timing:
  deadline: 1
  missed_deadlines: 20
  incumbent_missed_deadlines: 20
  slow_sensor_timeout: 2
  operator_timeout: 1
budgets:
  latency_p99: 5
  queue_delay_p99: 5
  missed_deadlines: 0.5
  loss: 0.9
shadow:
  velocity: 0.2
handover:
  blend: 0
canary:
  warmup: 0.3
  compare: []
  block: 0.4
  steps:
  - share: 0.5
    seconds: 0.8
  - share: 1
    seconds: 0.4
