"""Signing a stage's result, and approving a stage."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from securesystemslib.signer import Signer

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.times import Moment, read_moment
from sim2real_ros.policy.bundle import Bundle
from sim2real_ros.release.history import check_clock, note_evidence
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.standing import Standing
from sim2real_ros.release.statements import (
    CANARY,
    HIL,
    SHADOW,
    SIM,
    Approval,
    Claim,
    Result,
    Statement,
    envelopes_beside,
    keep_beside,
    signed,
    verified,
)
from sim2real_ros.release.trust import RefusalError, Trust

_STAGE_OF = {"eval": SIM, HIL: HIL, SHADOW: SHADOW, CANARY: CANARY}


class Promoter:
    def __init__(self, bundle: Bundle, trust: Trust, signer: Signer, ledger: Ledger, now: Moment) -> None:
        check_clock(ledger, now)
        self._signer, self._ledger, self._now = signer, ledger, now
        self.standing = Standing(bundle, envelopes_beside(bundle.path), trust, now)

    def _sign(self, claim: Claim, what: str) -> Statement:
        standing = self.standing
        standing.demand(claim.stage, authority=False)
        try:
            statement = verified(signed(claim, standing.bundle, self._signer), standing.trust, self._now)
            standing.add(statement)
        except RefusalError as error:
            raise RefusalError(f"{what} cannot be signed: {error}.") from error
        # The ledger first, so that nothing counts that it has not heard of.
        note_evidence(
            self._ledger, standing, [*standing.results.values(), *[statement] * isinstance(claim, Approval)]
        )
        keep_beside(standing.bundle.path, statement)
        return statement

    def _claim_in(self, result: Mapping[str, Any], digest: str, path: Path) -> Result:
        about, bundle = result["provenance"], self.standing.bundle
        if result["stage"] not in _STAGE_OF:
            raise RefusalError(
                f"{path} is from `{result['stage']}`. Give the result of eval, hil, shadow or canary."
            )
        if (ran := about["policy"].get("bundle")) != bundle.sha256:
            other = f"another bundle, {ran[:12]}" if ran else "a policy that was in no bundle"
            raise RefusalError(f"{path} is evidence for {other}. Run the stage with --policy {bundle.path}.")
        if key := about["policy"].get("robot_differs_in"):
            raise RefusalError(
                f"{path} is for another robot: its `{key}` is not the bundle's. Use that robot file."
            )
        simulated, device, suite = (
            about.get("plant") != "external",
            about.get("device"),
            about.get("suite") or {},
        )
        return Result(
            stage=_STAGE_OF[result["stage"]],
            site=self.standing.trust.site,
            signed=self._now,
            ran=read_moment(about["started"], f"{path}: `started`"),
            verdict=result["verdict"],
            robot=about["robot"]["name"],
            bench=bool(about.get("bench")),
            emulated=bool(device["emulated"] if device else simulated and about.get("side") != "robot")
            or bool(about.get("use_sim_time")),
            simulated=simulated
            or bool(about.get("use_sim_time") or about.get("bag") or (device and device["emulated"])),
            suite=suite.get("name"),
            suite_sha256=suite.get("sha256"),
            simulator=about.get("simulator"),
            result_sha256=digest,
            metrics={
                name: value
                for name, value in result["metrics"].items()
                if value is not None and math.isfinite(value)
            },
        )

    def sign_result(self, result: Mapping[str, Any], digest: str, path: Path) -> Statement:
        try:
            claim = self._claim_in(result, digest, path)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not the whole result of a stage ({error!r}). Give one.") from error
        return self._sign(claim, str(path))

    def approve(self, stage: str) -> Statement:
        standing = self.standing
        ours = self._signer.public_key.keyid
        for other in (each.signer for each in standing.approvers(stage) if each.claim.stage == stage):
            if other.key.keyid == ours or other.person == standing.trust.person_of(ours):
                raise RefusalError(
                    f"{other.entry.person} has approved {stage} already, as {other.entry.role}. "
                    "The second approval must come from another person."
                )
        claim = Approval(
            stage=stage, site=standing.trust.site, signed=self._now, evidence=sorted(standing.results)
        )
        return self._sign(claim, "The approval")
