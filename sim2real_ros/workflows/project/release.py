"""Takes a bundle through every stage that needs no person and no robot. Its evidence says where to go on."""

import fcntl
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple, cast

from sim2real_ros.evaluation.suite import load_suite
from sim2real_ros.files.errors import InputError
from sim2real_ros.files.locations import beside
from sim2real_ros.files.storage import sha256_of
from sim2real_ros.files.times import utc_now
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS
from sim2real_ros.policy.bundle import SUFFIX, Bundle, read_bundle
from sim2real_ros.release.admission import fallback_status, robot_faults
from sim2real_ros.release.claims import Signable
from sim2real_ros.release.export_archive import write_bundle
from sim2real_ros.release.history import status_of
from sim2real_ros.release.keys import read_key
from sim2real_ros.release.minimums import LEAST_LINK_DELAY
from sim2real_ros.release.statements import CANARY, HIL, ROLLOUT, SHADOW, SIGNING_ROLES, SIM, Result
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import OWNERS, RefusalError, Trust
from sim2real_ros.robot.description import load_robot
from sim2real_ros.sim import engines
from sim2real_ros.sim.engines import FAST_ENGINE, REFERENCE_ENGINE
from sim2real_ros.sim.scenario.scenario_file import FAST
from sim2real_ros.stages.plan import plan_for
from sim2real_ros.stages.request import NOBODY, Request
from sim2real_ros.stages.running import run_stage
from sim2real_ros.stages.workspace import REPORT, RESULT
from sim2real_ros.workflows import promote
from sim2real_ros.workflows.evaluate import Evaluation, evaluate
from sim2real_ros.workflows.project.layout import KEYS, RELEASES, TESTER_KEY
from sim2real_ros.workflows.project.standing import releases_of
from sim2real_ros.workflows.required_suites import changed_suites
from sim2real_ros.workflows.stored_results import read_result, read_run

# A word of a command for the user.
Word = str | Path


@dataclass(frozen=True, kw_only=True)
class Release:
    robot: str
    # A contract, or a bundle.
    policy: str
    trust: Path
    key: Path | None = None
    incumbent: str | None = None
    engine: str | None = None
    scenario: str | None = None
    workers: int | None = None
    again: bool = False


class Halt(NamedTuple):
    """Where it ended. PASS means that all went well that could run."""

    verdict: str
    why: str
    # The words after `sim2real`.
    commands: list[list[Word]]
    # Whether this command goes on from there.
    goes_on: bool = True


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:60] or "policy"


def _bundle_of(asked: Release) -> Bundle:
    if asked.policy.endswith(SUFFIX):
        return read_bundle(Path(asked.policy).expanduser().absolute())
    with tempfile.TemporaryDirectory(prefix="sim2real_") as folder:
        made = promote.make_bundle(asked.robot, asked.policy, Path(folder, f"new{SUFFIX}"))
    name = f"{_file_name(made.contract.name)}-{made.sha256[:8]}{SUFFIX}"
    bundle = Bundle(made.data, asked.trust.parent / RELEASES / name)
    # Not anew, as the file is also the lock of a `release` that may be running.
    if not (bundle.path.is_file() and sha256_of(bundle.path) == bundle.sha256):
        write_bundle(bundle.path, bundle)
    return bundle


class Releaser:
    def __init__(self, asked: Release, say: Callable[[str], None]) -> None:
        self._asked, self._say, self._trust = asked, say, Trust(asked.trust)
        self._robot, self._engine = load_robot(asked.robot), asked.engine or engines.best_installed()
        self._key = asked.key or asked.trust.parent / TESTER_KEY
        if not self._key.is_file():
            raise InputError(f"{self._key} is no file. Name the key that signs results with --key.")
        keyid = read_key(self._key).public_key.keyid
        for fault in self._trust.key_faults(keyid, utc_now(), SIGNING_ROLES[Result]):
            raise RefusalError(f"{self._key}: {fault}")
        self.bundle = _bundle_of(asked)
        self._runs = self.bundle.path.with_name(f"{self.bundle.path.name}.runs")
        self.status.require(SIM, False, robot_faults(self.bundle, self._robot))

    @property
    def status(self) -> ReleaseStatus:
        return status_of(self.bundle, self._trust, utc_now())

    def _suite_file(self, name: str) -> Path:
        given = next(each.file for each in self._trust.settings.required_suites if each.name == name)
        if not given:
            raise InputError(f"{self._trust.path} does not say where the suite {name} is. Add its `file`.")
        return beside(self._trust.path, "required_suites.file", given)

    def _scenario(self) -> str | None:
        """The robot file's, or else the first of the first suite."""
        if self._asked.scenario or self._robot.settings.simulation.scenario:
            return self._asked.scenario
        path = self._suite_file(next(iter(self._trust.suites)))
        first = load_suite(path, self._robot).settings.scenarios[0].scenario
        return str(own) if (own := beside(path, "scenario", first, must_exist=False)).is_file() else first

    def _incumbent(self) -> str | None:
        """The last that was approved for rollout, however old its evidence. None for a robot's first."""
        approved = {}
        for each in releases_of(self._trust).bundles:
            if each.file and each.robot == self._robot.name and each.sha256 != self.bundle.sha256:
                status = fallback_status(read_bundle(Path(each.file)), self._trust, None)
                if not status.obstacles(ROLLOUT):
                    approved[each.file] = max(e.claim.signed for e in status.approvers(ROLLOUT))
        return self._asked.incumbent or max(approved, key=approved.__getitem__, default=None)

    def _is_unsigned(self, out: Path) -> bool:
        """A run that ended before it was signed, or that someone made on a robot."""
        if not (path := out / RESULT).is_file():
            return False
        run, claims = read_run(path, Signable), (each.claim for each in self.status.authentic)
        is_signed = sha256_of(path) in {each.result_sha256 for each in claims if isinstance(each, Result)}
        is_ours = run.provenance.policy.bundle == self.bundle.sha256 and not is_signed
        return is_ours and (run.verdict == FAIL or (run.verdict == PASS and not self._asked.again))

    def _earn(self, stage: str, out: Path, run: Callable[[], object] | Halt) -> Halt | None:
        """A failure is signed too, so that no stage is passed by trying until it works."""
        if not self._is_unsigned(out):
            failed = [each for each in self.status.failures if each.claim.stage == stage]
            if failed and not self._asked.again:
                when = f"It failed {stage} on {failed[-1].claim.signed:%Y-%m-%d}: see {self._runs}."
                return Halt(
                    FAIL, f"{when} Change the policy, or add --again to repeat that stage.", [], False
                )
            if self._asked.again and (out / RESULT).exists():
                # The owners must still be able to read what failed.
                out.rename(next(e for n in count(1) if not (e := Path(f"{out}.{n}")).exists()))
            if isinstance(run, Halt):
                return run
            self._say(f"Running {out.name} in {self._engine}.")
            run()
        return self._sign(out)

    def _sign(self, out: Path) -> Halt | None:
        result = read_result(out / RESULT)
        verdict, why = result["verdict"], f"{result['reasons'][0]}\n  Report: {out / REPORT}"
        if verdict != INCONCLUSIVE:
            try:
                promote.promote(self.bundle.path, [out], self._trust.path, self._key)
            except RefusalError as error:
                raise RefusalError(f"{error}\nTo run that stage anew, add --again.") from error
        if verdict == PASS:
            self._say(f"PASS  {out.name}, signed. {why}")
            return None
        signed = " The failure is signed." * (verdict == FAIL)
        check: list[Word] = ["check", "--robot", self._asked.robot, "--policy", self._asked.policy]
        return Halt(verdict, f"{out.name}: {why}\n {signed}".rstrip(), [check] * bool(signed), not signed)

    def _gate(self) -> Halt | None:
        asked, trust = self._asked, self._trust
        require: list[Word] = ["require", "--robot", asked.robot, "--trust", trust.path, "--suite"]
        if not trust.suites:
            return Halt(INCONCLUSIVE, f"{trust.path} requires no suite.", [[*require, "SUITE"]])
        passed = {each.claim.suite for each in self.status.results.values() if isinstance(each.claim, Result)}
        for name in (each for each in trust.suites if each not in passed):
            suite, out = self._suite_file(name), self._runs / f"eval-{_file_name(name)}"
            if any(changed_suites(trust, name, self._robot)):
                why = f"{suite}, or the simulated robot, has changed since {trust.path.name} required it."
                return Halt(INCONCLUSIVE, why, [[*require, suite]])
            if self._engine == FAST_ENGINE and load_suite(suite, self._robot).settings.fidelity not in (
                None,
                FAST,
            ):
                words: list[Word] = ["release", "--robot", asked.robot, "--policy", asked.policy]
                words += ["--trust", trust.path, "--engine", REFERENCE_ENGINE]
                return Halt(
                    INCONCLUSIVE, f"The `fidelity` of {suite} is beyond {self._engine}.", [words], False
                )
            request = Evaluation(
                robot=asked.robot,
                policy=str(self.bundle.path),
                suite=str(suite),
                out=out,
                engine=self._engine,
                workers=asked.workers,
            )
            if halt := self._earn(SIM, out, partial(evaluate, request, say=self._say)):
                # The same suite would give the same verdict.
                change = halt._replace(
                    why=f"{halt.why}\n  Change {suite} as that says.", commands=[[*require, suite]]
                )
                return change if halt.verdict == INCONCLUSIVE else halt
        return None

    def _link(self) -> list[str]:
        """An emulated link counts only with a delay, and an imported robot file states none."""
        least = self._trust.settings.minimums.hil.link_delay or LEAST_LINK_DELAY
        return [f"link_delay={least}"] * (self._robot.settings.simulation.link.delay < least)

    def _simulate(self, stage: str, out: Path) -> None:
        policy, incumbent = str(self.bundle.path), None if stage == HIL else self._incumbent()
        if stage != HIL and incumbent is None:
            self._say(
                "No other policy is released, so it is its own incumbent. That tests it, and ranks nothing."
            )
        request = Request(
            stage=stage,
            robot=self._asked.robot,
            policy=policy,
            out=out,
            incumbent=None if stage == HIL else incumbent or policy,
            plant=self._engine,
            # Direct calls give the same trace as topics, and sooner.
            transport="topics" if stage == HIL else "direct",
            scenario=self._scenario(),
            set=self._link() if stage == HIL else [],
        )
        if interruption := run_stage(plan_for(request)).interruption:
            self._say("It was interrupted. The same command goes on from here.")
            raise SystemExit(128 + interruption)

    def _on_a_robot(self, stage: str, out: Path) -> Halt:
        words: list[Word] = ["run", stage, "--robot", self._asked.robot, "--policy", self.bundle.path]
        words += ["--trust", self._trust.path, "--out", out]
        if stage == HIL:
            return Halt(PASS, "HIL needs a bench.", [[*words, "--device", "URL"]])
        first = NOBODY if self._robot.settings.episodes else None
        if stage == CANARY and (incumbent := self._incumbent() or first):
            return Halt(PASS, "The canary needs a robot.", [[*words, "--incumbent", incumbent]])
        return Halt(PASS, f"The {stage} stage needs a robot, and the controller that drives it now.", [words])

    def _approvals(self, stage: str) -> Halt | None:
        status, trust = self.status, self._trust
        if not (lacks := status.missing_approvals(stage)):
            return None
        have = {each.signer.entry.role for each in status.approvers(stage)}
        commands: list[list[Word]] = []
        for role in [each for each in OWNERS if each not in have] or OWNERS[-1:]:
            key = trust.path.parent / KEYS / f"{role}.pem"
            if all(each.role != role for each in trust.settings.keys):
                commands.append(
                    ["keygen", "--person", "NAME", "--role", role, "--out", key, "--trust", trust.path]
                )
            commands.append(
                ["approve", self.bundle.path, "--stage", stage, "--key", key, "--trust", trust.path]
            )
        return Halt(PASS, f"People must decide. It lacks {', and '.join(lacks)}.", commands)

    def _advance(self) -> Halt:
        # A stage that has passed may have been run again since.
        for path in sorted(self._runs.glob(f"*/{RESULT}")):
            if read_result(path)["verdict"] == FAIL and self._is_unsigned(path.parent):
                return cast(Halt, self._sign(path.parent))
        if halt := self._gate():
            return halt
        settings = self._trust.settings
        for stage in (HIL, SHADOW, CANARY):
            if stage == CANARY and (halt := self._approvals(CANARY)):
                return halt
            if any(each.claim.stage == stage for each in self.status.results.values()):
                continue
            out = self._runs / stage
            counts = settings.accept_emulated_hil if stage == HIL else settings.accept_simulated_floor
            run = partial(self._simulate, stage, out) if counts else self._on_a_robot(stage, out)
            if halt := self._earn(stage, out, run):
                return halt
        start: list[Word] = ["rollout", "start", "--fleet", "fleet.yaml", "--bundle", self.bundle.path]
        start += ["--trust", self._trust.path, "--key", self._trust.path.parent / KEYS / "coordinator.pem"]
        return self._approvals(ROLLOUT) or Halt(PASS, "It is approved for rollout.", [start], False)

    def advance(self) -> Halt:
        with self.bundle.path.open("rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise InputError(
                    f"Another `release` is running for {self.bundle.path}. Wait for it."
                ) from error
            return self._advance()
