# Calibrated from himloco on patrol.yaml, with the seeds 1000 to 1005.
format: 1
limits:
  tilt: 0.262
  tilt_rate: 3.52
  speed: 1.28
  joint_speed: 25.7
  command_rate: 1900.0
