"""Judging policies in simulation, without ROS."""
