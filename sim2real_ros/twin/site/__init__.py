"""Worlds from what there is of a site: a map, a bag, a 3D scan, photos or a video."""
