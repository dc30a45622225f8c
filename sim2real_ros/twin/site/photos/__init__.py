"""A site from photos or a video, reconstructed with COLMAP."""
