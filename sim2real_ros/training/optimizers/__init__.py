"""The optimizers that a training file can name."""
