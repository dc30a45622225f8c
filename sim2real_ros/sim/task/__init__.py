"""A manipulation task in simulation: its objects and goal, its episodes, and how each is judged."""
