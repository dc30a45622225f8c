"""What happens in a simulated run, and what the robot must do."""
