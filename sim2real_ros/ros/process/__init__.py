"""The process around a node: its start and end, its priority, and its memory."""
