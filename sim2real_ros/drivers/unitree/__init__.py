"""The built-in driver adapter `unitree`. See docs/unitree.md."""
