"""Images as inputs, and the watch that warns of a failure."""
