"""What each stage must show in order to pass."""
