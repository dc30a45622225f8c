# For `simulation.overlay` in the robot file, or --overlay.
format: 1
robot: "balancer"
fitted:
  actuator_delay: 0.0393062
  mass_scale: 1.23324
  joint_drag: 0.0299278
  joint_friction: 4.40814e-05
