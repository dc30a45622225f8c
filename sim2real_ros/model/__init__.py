"""Reads a robot model as it comes: URDF, xacro, SDF or MJCF, with its meshes."""
