"""Who may drive, decided without any I/O."""
