"""A project folder, from its first files to a bundle that is approved."""
