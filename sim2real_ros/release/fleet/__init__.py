"""Rolling a bundle out to a fleet."""
