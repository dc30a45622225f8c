"""A model behind openpi's or GR00T's protocol."""
