"""Tries a candidate in the twin before it drives. All that it knows of the robot came over topics."""
