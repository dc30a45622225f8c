"""LeRobot datasets: made from bags, and as the robot of a shadow run."""
