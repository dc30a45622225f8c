"""Motion tracking: the reference clip, how it is played, and the terms that read it."""
