# From the incident '2026-12-26_19-09-54_left_envelope_700ed9'.
format: 1
name: left_envelope_b459eb23
duration: 2.8
start:
  linear_velocity: [0.3836, -0.002, 0.0067]
  angular_velocity: [0.0132, -0.016, -0.0196]
  joint_velocities: {left_wheel: 3.8059, right_wheel: 3.756}
  joints: {}
  roll: -0.0026
  pitch: 0.0227
  height: 0.1004
commands:
- time: 0.0
  velocity: [0.5, 0.0, 0.0]
- time: 1.64
  velocity: [0.5, 0.0, 0.6]
perturbations: {actuator_delay: 0.06, start_x: 0.1766, start_y: 0.0, start_yaw: 0.0021,
  start_spread: 0.0}
pushes:
- time: 0.1621
  force: [-3.9495, -3.7652, 0.0]
  duration: 0.0866
success:
  never:
  - name: left_envelope
    when:
    - {quantity: tilt_rate, above: 0.9}
