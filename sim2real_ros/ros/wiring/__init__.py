"""Whether the live graph connects the supervisor to the robot as its file says."""
