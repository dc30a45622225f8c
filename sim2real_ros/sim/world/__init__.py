"""The world around the robot."""
