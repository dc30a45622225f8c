"""The names of a project's files."""

ROBOT, POLICY, SUITE, TRUST = "robot.yaml", "policy.yaml", "suite.yaml", "trust.yaml"
LEDGER, TESTER_KEY = "ledger.db", "keys/tester.pem"
# Bundles, their evidence and their runs, beside the trust file.
RELEASES = "releases"
# Git ignores what is in it.
KEYS = "keys"
