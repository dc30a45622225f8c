"""`sim2real doctor`: what runs on a live graph, and whether a robot file fits it."""
