# Measured by a HIL run. For --perturbations.
format: 1
perturbations:
  link_delay: 0.030548
  link_jitter: 0.001021
  link_loss: 0.022857
  actuator_delay: 0.001337
