"""The control tick, free of ROS."""
