"""Reading what users write and writing what they keep."""
