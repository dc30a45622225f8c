"""An arm's cell: its tool, gripper, zones, objects and episodes."""
