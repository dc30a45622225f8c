"""The processes and computers that run episodes."""
