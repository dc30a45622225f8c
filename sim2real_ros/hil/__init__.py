"""The link between a plant and the nodes under test."""
