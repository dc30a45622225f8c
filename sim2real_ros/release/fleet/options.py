"""The coordinator's options, which its node, its launch file and the command line share."""

from typing import Any

COORDINATOR = "rollout_coordinator"
REQUIRED = ("fleet", "bundle", "trust", "key")
# The default, and the meaning.
COORDINATOR_OPTIONS: dict[str, tuple[Any, str]] = {
    "fleet": ("", "The fleet file."),
    "bundle": ("", "The bundle to roll out, with its evidence beside it."),
    "trust": ("", "The site's trust file."),
    "key": ("", "A private key with the role `coordinator`."),
    "ledger": ("", "Where the rollout is kept, and resumed from. Default: ledger.db beside the trust file."),
    "again": (False, "Begin anew with a bundle whose rollout was reverted."),
    "until_settled": (False, "Exit once every robot has kept the bundle (status 0), or given it up (1)."),
    "metrics_port": (9462, "Of the Prometheus metrics. 0: none."),
    "metrics_address": ("127.0.0.1", "The address that they are served on."),
}
# An agent makes this file in a canary's folder once the rollout has kept the candidate.
RELEASED = "released"
