"""One reader for each project whose configs can be imported."""
