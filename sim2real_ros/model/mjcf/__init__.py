"""Reads MJCF with MuJoCo's own compiler, and turns the robot in it into SDF for every engine."""
