# A Neato vacuum base, for `identify`, `world` and `run shadow --bag` on its recordings. It has no model.
format: 1
name: neato

joints: {wheel_left: {}, wheel_right: {}}
topics: {command: cmd_vel}
command: {type: twist}
limits: {base_velocity: [0.3, 0, 2.4]}
lidar: {xyz: [-0.084, 0, 0.166], rpy: [0, 0, 3.14159]}

simulation:
  drive: {left: [wheel_left], right: [wheel_right], radius: 0.0385, track: 0.248}
