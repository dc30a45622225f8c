"""ROS messages to and from bytes."""
