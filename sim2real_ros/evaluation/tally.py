"""The episodes of one scenario so far, and their findings."""

import hashlib
from collections import defaultdict
from typing import NamedTuple

import msgspec

from sim2real_ros.evaluation.episodes import LOST, Job, Outcome
from sim2real_ros.evaluation.exercise import following_findings
from sim2real_ros.evaluation.gate import findings_of
from sim2real_ros.evaluation.pairing import Pairing, pair_up, regression_finding
from sim2real_ros.evaluation.result import Finding
from sim2real_ros.evaluation.suite import GOLDEN, Case
from sim2real_ros.metrics.intervals import Confidence
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.sim import engines
from sim2real_ros.sim.scenario.perturbations import unusual_values

# Why an episode was run. Only COUNTED ones enter a rate.
COUNTED, SWEEP, CONFIRMATION, MIRROR = "counted", "sweep", "confirmation", "mirror"
ABLATION, MARGIN, SEARCH = "ablation", "margin", "search"


class Episode(NamedTuple):
    purpose: str
    role: str
    engine: str
    seed: int
    perturbations: dict[str, float]
    outcome: Outcome
    # Names it in the result, within its scenario.
    label: str


class Tally:
    def __init__(self, case: Case, engine: str, world: str, compared: bool, sweepable: bool) -> None:
        """`engine` runs the episodes that count. `world` is the digest of its pack."""
        self.case, self.engine, self.world, self.sweepable = case, engine, world, sweepable
        self.roles = (CANDIDATE, INCUMBENT) if compared else (CANDIDATE,)
        self.episodes: list[Episode] = []
        self._groups: dict[tuple[str, str], list[Episode]] = defaultdict(list)
        # Only this one keeps its track, so that memory does not grow with the episodes.
        self.worst: Episode | None = None

    def seed(self, run_seed: int, purpose: str, index: int) -> int:
        """Fixed by the scenario's name, so that adding another leaves its episodes alone."""
        digest = hashlib.sha256(f"{run_seed}/{self.case.name}/{purpose}/{index}".encode()).digest()
        return int.from_bytes(digest[:4], "big") >> 1

    def of(self, purpose: str, role: str = CANDIDATE) -> list[Episode]:
        return self._groups[purpose, role]

    def add(self, purpose: str, role: str, job: Job, outcome: Outcome) -> Episode:
        group = self.of(purpose, role)
        words = [purpose] * (purpose != COUNTED) + [role] * (role != CANDIDATE) + [str(len(group) + 1)]
        given = unusual_values(job.scenario.perturbations)
        episode = Episode(purpose, role, job.engine, job.seed, given, outcome, "-".join(words))
        shown = role == CANDIDATE and purpose in (COUNTED, CONFIRMATION) and outcome.status != LOST
        if shown and (self.worst is None or outcome.badness > self.worst.outcome.badness):
            self.worst = episode
        group.append(episode._replace(outcome=msgspec.structs.replace(outcome, track=None)))
        self.episodes.append(group[-1])
        return group[-1]

    def counted(self, role: str = CANDIDATE) -> list[Outcome]:
        return [episode.outcome for episode in self.of(COUNTED, role)]

    def pairing(self) -> Pairing | None:
        return pair_up(self.counted(), self.counted(INCUMBENT)) if INCUMBENT in self.roles else None

    def findings(self, confidence: Confidence, margin: float) -> list[Finding]:
        case = self.case
        findings = list(findings_of(self.counted(), case.thresholds, confidence))
        if case.kind == GOLDEN and (pairing := self.pairing()) is not None:
            findings.insert(0, regression_finding(pairing, case.episodes, margin, confidence))
        # It has no bound, so it must not stop the count on the first few episodes.
        if worst_of(findings) == PASS or len(self.counted()) >= case.episodes:
            findings += following_findings(self.counted())
        return findings

    def shortfall(self) -> list[Finding]:
        """A lower fidelity can fail a scenario, but not pass it."""
        if engines.meets_fidelity(self.engine, self.case.scenario):
            return []
        title, fix = engines.find(self.engine).title, f"Use --engine {engines.REFERENCE_ENGINE} or tiered."
        text = f"It requires `{self.case.fidelity}` fidelity, and ran in {title}. {fix}"
        return [Finding("fidelity", INCONCLUSIVE, text)]


def worst_of(findings: list[Finding]) -> str:
    outcomes = {finding.outcome for finding in findings}
    return next((each for each in (FAIL, INCONCLUSIVE, PASS) if each in outcomes), INCONCLUSIVE)
