# A round differential-drive base of 40 kg with a lidar, driven by cmd_vel.
format: 1
name: amr
model: ../../worlds/models/amr.sdf

joints:
  left_wheel: {effort: 8.0, velocity: 25}
  right_wheel: {effort: 8.0, velocity: 25}

topics: {command: cmd_vel}
command: {type: twist, timeout: 0.5}
limits: {base_velocity: [1.6, 0, 2.0]}
lidar: {xyz: [0, 0, 0.2]}

safe_command: {deceleration: [2.0, 4.0]}
envelope: {speed: 1.7}
clearance: {radius: 0.3, deceleration: 2.5, reaction: 0.1, margin: 0.05}
# Two planners may pass a pallet on different sides, so the turn rate differs a good deal.
shadow: {velocity: 1.0}
# A turn at the end of the aisle falls to one policy alone, so the margin is wide.
canary: {compare: [{cost: time_per_metre, margin: 0.5, floor: 4.0}]}

simulation:
  world: ../../worlds/warehouse.sdf
  scenario: ../scenarios/amr/rounds.yaml
  step: 0.005
  spawn_height: 0.1
  start_spread: 0
  footprint: 0.3
  drive: {left: [left_wheel], right: [right_wheel], radius: 0.1, track: 0.4, kd: 2.0}
  lidar: {beams: 192, range: [0.05, 8.0], noise: 0.01, rate: 10}
  camera: {xyz: [0.31, 0, 0.15], width: 64, height: 48}
  link: {delay: 0.01, jitter: 0.002, loss: 0.005}
