# A two-wheeled balancing robot, 6 kg and 0.9 m tall, driven by wheel torques.
format: 1
name: balancer
model: ../../worlds/models/balancer.sdf

joints:
  left_wheel: {effort: 3.0, velocity: 60}
  right_wheel: {effort: 3.0, velocity: 60}

command:
  type: joint_targets
  timeout: 0.25

safe_command: {mode: damp, kd: 0.05}
fall: {tilt: 0.8}
envelope: {tilt: 0.25, tilt_rate: 0.9}
gate: {tracking_error: 0.3}
shadow: {effort: 1.0}
# It takes a second to change its speed, so a short slot mostly shows the policy before. The floor evens that out.
canary: {compare: [{cost: tracking_error, floor: 0.5}]}

# The link drops messages and the computer may be busy; a tall pendulum can wait that long.
timing: {sensor_timeout: 0.25, incumbent_missed_deadlines: 10}
budgets: {latency_p99: 0.04, queue_delay_p99: 0.04, missed_deadlines: 0.1, loss: 0.1}

simulation:
  step: 0.004
  spawn_height: 0.1
  footprint: 0.25
  scenario: ../scenarios/balancer/errand.yaml
  link: {delay: 0.03, jitter: 0.001, loss: 0.005}
