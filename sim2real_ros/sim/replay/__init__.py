"""What a report needs to play a run in 3D."""
