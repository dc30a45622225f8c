"""From what training left behind to a robot file and a policy contract."""
