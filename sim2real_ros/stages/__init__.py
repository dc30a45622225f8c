"""Which nodes run in each stage, and starting them."""
