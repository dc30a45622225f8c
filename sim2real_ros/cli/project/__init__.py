"""The verbs of a project folder, and what every verb finds there."""
