"""Driver adapters: a vendor's protocol as our topics."""
