"""What the kernel adds for an arm: its hazards, its way back to the start pose, and its episodes."""
