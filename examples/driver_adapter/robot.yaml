format: 1
name: example_arm
driver:
  adapter: example_arm
  params: {host: 127.0.0.1, port: 7600}

joints:
  shoulder: {position: [-2, 2], effort: 20}
  elbow: {position: [-2, 2], effort: 20}
command: {type: joint_targets, timeout: 0.25}
start: {pose: [0, 0], kp: 10, kd: 1}
safe_command: {mode: hold, kd: 1}
