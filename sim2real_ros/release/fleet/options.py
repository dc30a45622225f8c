"""The coordinator's options, which its node, its launch file and the command line share."""

from sim2real_ros.files.parameters import Parameter, ParameterSet

COORDINATOR = "rollout_coordinator"
REQUIRED = ("fleet", "bundle", "trust", "key")
# An agent makes this file in a canary's folder once the rollout has kept the candidate.
RELEASED = "released"


class CoordinatorOptions(ParameterSet):
    fleet = Parameter("", "The fleet file.")
    bundle = Parameter("", "The bundle to roll out, with its evidence beside it.")
    trust = Parameter("", "The site's trust file.")
    key = Parameter("", "A private key with the role `coordinator`.")
    ledger = Parameter("", "Where the rollout is kept. Default: ledger.db beside the trust file.")
    again = Parameter(False, "Begin anew with a bundle whose rollout was reverted.")
    until_settled = Parameter(False, "Exit once every robot has kept the bundle (0) or given it up (1).")
    metrics_port = Parameter(9462, "Of the Prometheus metrics. 0: none.")
    metrics_address = Parameter("127.0.0.1", "The address that they are served on.")


COORDINATOR_OPTIONS = CoordinatorOptions.declared()
