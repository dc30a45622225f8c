"""Pass, fail or inconclusive, from a list of checks."""

from collections.abc import Iterable
from typing import NamedTuple

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
EXIT_STATUS = {PASS: 0, FAIL: 1, INCONCLUSIVE: 3}


class Check(NamedTuple):
    name: str
    outcome: str
    text: str
    # The bench was at fault, so not even a failure says anything about the policy.
    voids: bool = False


def verdict_of(checks: Iterable[Check]) -> tuple[str, list[str]]:
    """The verdict and the reasons that decide it."""
    checks = list(checks)
    if voiding := [check.text for check in checks if check.voids]:
        return INCONCLUSIVE, voiding
    for outcome in (FAIL, INCONCLUSIVE, PASS):
        if reasons := [check.text for check in checks if check.outcome == outcome]:
            return outcome, reasons
    return INCONCLUSIVE, ["Nothing was checked."]
