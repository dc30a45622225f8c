"""Pages and summaries made from results."""
