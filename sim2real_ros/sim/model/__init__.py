"""The simulated robot's motors, gears and loads."""
