"""Whether a stage's policies may take part in it, and the ledger's note that they did.

`release` is imported only where it is needed, as its cryptography would stay in memory for the whole stage.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import utc_now
from sim2real_ros.policy.contract import Policy
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.description import Robot
from sim2real_ros.stages.request import EXTERNAL, NOBODY, Request

if TYPE_CHECKING:
    from sim2real_ros.release.status import ReleaseStatus


def admission_of(request: Request, role: str) -> tuple[str, bool]:
    """As what the policy in this role is admitted, and whether it has authority over a real robot."""
    from sim2real_ros.release.admission import AS_INCUMBENT, FALLBACK

    tested = role == CANDIDATE or request.stage in ("sim", "hil")
    released = FALLBACK if request.stage == "production" else AS_INCUMBENT
    has_authority = request.plant == EXTERNAL and not (tested and request.stage == "shadow")
    return request.stage if tested else released, has_authority


def authorize(request: Request, robot: Robot, policies: Mapping[str, Policy]) -> dict[str, "ReleaseStatus"]:
    if request.bench or request.trust is None:
        return {}
    from sim2real_ros.release.admission import admit, require_first
    from sim2real_ros.release.trust import RefusalError, Trust

    trust, statuses, refusals = Trust(request.trust), {}, []
    for role, policy in policies.items():
        stage, authority = admission_of(request, role)
        if policy.bundle is None:
            raise InputError(f"{policy.path} is no bundle, so it has no evidence. Run `sim2real bundle`.")
        if authority and stage == "sim":
            raise InputError("The sim stage cannot be approved for an external plant. Add --bench to test.")
        try:
            statuses[role] = admit(policy.bundle, robot, trust, stage, authority, utc_now(), request.ledger)
            if request.incumbent == NOBODY:
                require_first(policy.bundle, robot, trust, request.ledger)
        except RefusalError as error:
            refusals.append(str(error))
    if refusals:
        raise RefusalError("\n".join(refusals))
    return statuses


def note_start(
    request: Request, robot: Robot, policies: Mapping[str, Policy], statuses: Mapping[str, "ReleaseStatus"]
) -> None:
    if request.ledger is None:
        return
    from sim2real_ros.release.history import note_evidence, note_running
    from sim2real_ros.release.ledger import Ledger

    digests = {role: policy.bundle.sha256 for role, policy in policies.items() if policy.bundle}
    driving = CANDIDATE if request.stage == "canary" else INCUMBENT
    names = " and ".join(f"{policy.name} as the {role}" for role, policy in policies.items())
    with Ledger(request.ledger) as ledger:
        for status in statuses.values():
            note_evidence(ledger, status.bundle, status.counted())
        standby = digests.get(INCUMBENT) if driving == CANDIDATE else None
        why = f"the {request.stage} stage began{' with --bench' * request.bench}: {names}"
        note_running(ledger, request.namespace or robot.name, digests.get(driving), standby, why)


def note_end(request: Request, robot: Robot, verdict: str, reasons: list[str]) -> None:
    if request.ledger and not request.bag:
        from sim2real_ros.release.history import note_running
        from sim2real_ros.release.ledger import Ledger

        with Ledger(request.ledger) as ledger:
            why = f"the {request.stage} stage ended: {verdict}. {reasons[0]}"
            note_running(ledger, request.namespace or robot.name, None, None, why)
