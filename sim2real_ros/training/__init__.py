"""Environments, randomization and optimizers, for small policies, corrections and estimators."""
