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

simulation: {step: 0.002, spawn_height: 0.5, start_spread: 0}
