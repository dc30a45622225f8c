# A Dynamixel XL330 on a bench, swinging a pendulum. README.md in this folder says where the logs come from.
format: 1
name: xl330
model: pendulum.urdf

joints:
  # The maker's stall torque at 5 V.
  servo: {position: [-3.14, 3.14], effort: 0.52}

# The gain is in the servo's own units. The fitted `joint_stiffness` turns it into N m/rad.
command: {type: joint_state, interface: position, kp: 400, timeout: 0.25}
safe_command: {mode: hold}

simulation:
  step: 0.002
  spawn_height: 0.5
  start_spread: 0
  # Full voltage at a PWM of 885, with 4096 ticks a turn and the gain in 256ths, as Rhoban/bam has it.
  servo_span: 347.5
  # By the data sheet it stalls on 1.47 A at 5 V, so on 2.18 A at the logs' 7.4 V, and is limited to 1.75 A.
  fitted: {current_limit: 0.8}
