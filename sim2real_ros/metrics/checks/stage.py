"""What a stage's run must show."""

from collections.abc import Iterator

from sim2real_ros.metrics.checks.bench import bench_checks
from sim2real_ros.metrics.checks.clip import clip_checks
from sim2real_ros.metrics.checks.episodes import episode_checks
from sim2real_ros.metrics.checks.exercise import FOLLOWING, exercise_checks, following_checks
from sim2real_ros.metrics.checks.topics import topic_checks
from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.following import ENOUGH_FOR_AN_EPISODE
from sim2real_ros.metrics.records.rehearsal import PASSED
from sim2real_ros.metrics.records.supervisor import CanaryStatus
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, Check
from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from sim2real_ros.robot.time import SECOND

# A bench that falls further behind the wall clock than this was not running in real time.
LARGEST_SLIP = 0.05
# A share of the observations in shadow. Someone may walk past a camera now and then.
_UNUSABLE = 0.05


def stage_checks(evidence: Evidence) -> list[Check]:
    checks = [check for check in checks_of(evidence) if check.name != FOLLOWING]
    # Of a run in which nothing drove, that is all there is to say.
    drove = evidence.tested_seconds or evidence.stage == "shadow"
    return checks + exercise_checks(evidence) if drove else checks


def checks_of(evidence: Evidence) -> list[Check]:
    """Of one episode. The most telling come first."""
    checks = list(_soundness(evidence))
    if evidence.stage == "shadow":
        checks += shadow_checks(evidence)
    if evidence.stage == "canary":
        checks += [*_canary(evidence), *_rehearsal(evidence)]
    checks += [*_driving(evidence), *_task(evidence), *bench_checks(evidence)]
    if not evidence.lockstep:
        checks += [*_loop_budgets(evidence), *_sensor_budgets(evidence)]
    return checks


def _outcome_of_trouble(evidence: Evidence) -> str:
    """Trouble on the robot fails the policy only if that policy has driven."""
    if evidence.tested_role != CANDIDATE or evidence.supervisor.seconds.get(CANDIDATE):
        return FAIL
    return INCONCLUSIVE


def _soundness(evidence: Evidence) -> Iterator[Check]:
    plant = evidence.plant
    for flaw in evidence.flaws:
        yield Check("run", INCONCLUSIVE, flaw)
    wiring = {node.miswiring for node in evidence.records.nodes.values() if node.miswiring}
    for miswiring in sorted(wiring):
        yield Check("wiring", INCONCLUSIVE, f"{miswiring}.")
    if plant.hung:
        what = "did not begin" if "never started" in plant.hung else "hung"
        yield Check("run", INCONCLUSIVE, f"The run {what}: {plant.hung}.")
    elif plant.simulator and not plant.finished and not evidence.flaws:
        yield Check("run", INCONCLUSIVE, "The simulation was ended before its scenario was over.")
    if plant.diverged:
        text = "The physics diverged. Shorten `simulation.step`, or check the model's masses and the gains."
        yield Check("physics", INCONCLUSIVE, text, voids=not evidence.motion.falls)
    slipped, driven = plant.slipped_seconds or 0.0, evidence.motion.driven_seconds or 0.0
    if slipped > LARGEST_SLIP * max(driven, 1.0):
        text = f"The simulation fell {slipped:.2f} s behind the wall clock: the bench is too busy."
        yield Check("real time", INCONCLUSIVE, text, voids=True)


def _driving(evidence: Evidence) -> Iterator[Check]:
    motion, gate = evidence.motion, evidence.robot.settings.gate
    trouble = _outcome_of_trouble(evidence)
    events = evidence.events()
    driven = motion.driven_seconds or 0.0
    if evidence.supervised and not any(event.kind == "arm" for event in events):
        yield Check("driving", INCONCLUSIVE, "The supervisor was never armed, so nothing drove.")
        return
    if falls := [event for event in events if event.kind == "fall"]:
        yield Check("falls", trouble, f"The robot fell at {falls[0].time:.2f} s: {falls[0].describe()}.")
    elif motion.falls is not None and not evidence.robot.has_cell:
        text = f"No fall in {driven:.1f} s; the largest tilt was {motion.max_tilt:.2f} rad."
        yield Check("falls", PASS, text)
    for stop in evidence.faults():
        if not (falls and stop.trigger == "fallen"):
            text = f"The supervisor stopped the robot at {stop.time:.2f} s: {stop.describe()}."
            # A scenario is there to be got through, whatever it does to a policy that drives alone.
            alone = evidence.simulated and evidence.tested_role != CANDIDATE
            yield Check("stops", FAIL if alone or stop.blame == evidence.tested_role else INCONCLUSIVE, text)
    if evidence.simulated and any(event.trigger == "operator_stop" for event in events):
        yield Check("stops", INCONCLUSIVE, "An operator stopped the simulated robot.", voids=True)
    if evidence.supervised:
        seconds = evidence.supervisor.seconds
        driven = min(driven, seconds.get(CANDIDATE, 0.0) + seconds.get(INCUMBENT, 0.0))
    if driven < gate.min_seconds and not (driven and evidence.task.completion_time):
        text = f"Only {driven:.2f} s of driving were seen; `gate.min_seconds` is {gate.min_seconds:g}."
        yield Check("driving", INCONCLUSIVE, text)
    else:
        yield Check("driving", PASS, f"The robot was driven for {driven:.1f} s.")
    yield from tracking_checks(evidence, trouble)
    yield from clip_checks(evidence)


def tracking_checks(evidence: Evidence, trouble: str) -> Iterator[Check]:
    motion, limit = evidence.motion, evidence.tracking_limit
    navigates = motion.tracking_error is None and evidence.task.goals_reached is not None
    if limit and evidence.stage != "shadow" and not navigates:
        if (error := motion.tracking_error) is None:
            yield Check("tracking", INCONCLUSIVE, "`gate.tracking_error` is set, but no speed was measured.")
        else:
            text = f"The speed was off by {error:.3f} m/s RMS; the limit is {limit:g}."
            yield Check("tracking", PASS if error <= limit else trouble, text)
    if evidence.tested_role == INCUMBENT and not evidence.navigates:
        yield from following_checks(motion, evidence.min_speed_ratio, ENOUGH_FOR_AN_EPISODE)


def _task(evidence: Evidence) -> Iterator[Check]:
    task = evidence.task
    if failure := evidence.task_failure:
        yield Check("task", _outcome_of_trouble(evidence), failure)
    elif (episodes := evidence.episodes) is not None:
        yield from episode_checks(episodes, evidence)
    elif task.completion_time is not None:
        yield Check("task", PASS, f"The last goal was reached after {task.completion_time:.1f} s.")
    elif task.judged and not task.shortfall:
        yield Check("task", PASS, "No rule of the scenario was broken.")


def shadow_checks(evidence: Evidence) -> Iterator[Check]:
    comparator, settings = evidence.comparator, evidence.robot.settings
    note = f" Its last word: {comparator.last_note}." if comparator.last_note else ""
    if first := comparator.first_invalid:
        text = f"{comparator.invalid} proposals were invalid, first with {first.describe()}."
        yield Check("validity", FAIL, text)
    watch = evidence.runner.chunks and evidence.runner.chunks.watch
    if watch and watch.unusable > _UNUSABLE * watch.scored:
        text = f"{watch.unusable} of {watch.scored} observations would have rolled the candidate back"
        yield Check("observations", FAIL, f"{text}, the last with {watch.last_cause}.")
    if not comparator.commands:
        if unanswered := comparator.before_joining:
            yield Check("proposals", FAIL, f"The candidate answered none of {unanswered} commands.{note}")
        else:
            text = "The incumbent gave no command to compare with while the robot moved."
            text += f" The last one was left out, as {comparator.last_note}." if comparator.last_note else ""
            if evidence.robot.outlets[1:] and not evidence.supervised:
                text += f" A command needs a message on {evidence.robot.topic('gripper')} too."
            yield Check("proposals", INCONCLUSIVE, text)
        return
    share, budget = comparator.missed / comparator.commands, settings.budgets.missed_deadlines
    text = f"The candidate missed {share:.1%} of {comparator.commands} commands; the budget is {budget:.1%}."
    yield Check("proposals", PASS, text) if share <= budget else Check("proposals", FAIL, text + note)
    if worst := comparator.furthest:
        by = f"{worst.quantity} by {worst.rms:.3g} {worst.unit} RMS"
        text = f"{worst.joint} differs most: {by}; the threshold is {worst.threshold:g}."
        yield Check("divergence", PASS if worst.rms <= worst.threshold else FAIL, text)
    seconds = comparator.compared_seconds
    needed = settings.shadow.min_moving_seconds or settings.gate.min_seconds
    left_out = f"{comparator.left_out_seconds:.1f} s of idling and teleoperation are left out"
    text = f"{seconds:.1f} s in motion were compared, of {needed:g} needed; {left_out}."
    yield Check("coverage", PASS if seconds >= needed and worst else INCONCLUSIVE, text)
    if needed := settings.shadow.min_distance or 0.0:
        text = f"{comparator.compared_distance:.1f} m were compared, of {needed:g} needed."
        yield Check("coverage", PASS if comparator.compared_distance >= needed else INCONCLUSIVE, text)


def _canary(evidence: Evidence) -> Iterator[Check]:
    supervisor = evidence.supervisor
    seconds = supervisor.seconds.get(CANDIDATE, 0.0)
    canary = supervisor.canary
    if rollback := next((event for event in evidence.events() if event.kind == "rollback"), None):
        before = ", before any authority" * bool(canary and canary.refused)
        yield Check("canary", FAIL, f"Rolled back at {rollback.time:.2f} s{before}: {rollback.describe()}.")
    elif canary and canary.completed and seconds:
        yield from _comparisons(canary, evidence)
        yield Check("canary", PASS, f"The candidate drove {seconds:.1f} s through all {canary.steps} steps.")
    elif trouble := [each for each in evidence.events() if each.kind == "fall"] + evidence.faults():
        what = f"{'fell' if trouble[0].kind == 'fall' else 'was stopped'} at {trouble[0].time:.2f} s"
        when = "" if seconds else ", before the candidate drove"
        yield Check("canary", INCONCLUSIVE, f"The canary could not finish: the robot {what}{when}.")
    elif canary and CANDIDATE in supervisor.joined:
        held = ", held for want of evidence" if canary.holding else ""
        why = f", paused by {canary.pause.describe()}" if canary.pause else held
        remedy = canary.remedy() or "Run it for longer."
        text = f"The run ended in {canary.place()} of the canary{why}. {remedy}"
        yield Check("canary", INCONCLUSIVE, text)
        yield from _comparisons(canary, evidence)
    else:
        note = evidence.runner.last_note or "nothing was heard from it"
        yield Check("canary", INCONCLUSIVE, f"The candidate never proposed: {note}.")


def _rehearsal(evidence: Evidence) -> Iterator[Check]:
    """One that did not take place has not passed, and is not listed. The report says why."""
    canary = evidence.supervisor.canary
    if canary and canary.rehearsal and canary.rehearsal.outcome == PASSED:
        yield Check("rehearsal", PASS, canary.rehearsal.sentence())


def _comparisons(canary: CanaryStatus, evidence: Evidence) -> Iterator[Check]:
    if evidence.robot.settings.canary.compare == [] and not canary.comparison:
        text = "Nothing was compared, as `canary.compare` is empty: the candidate may be the worse one."
        yield Check("comparison", PASS, text)
    elif not canary.comparison:
        text = "Nothing was compared. List costs in `canary.compare`, or write `[]` there to go by time."
        yield Check("comparison", INCONCLUSIVE, text)
    for test in canary.comparison:
        by_episode = evidence.robot.settings.episodes
        if test.blocks > test.idle_blocks:
            text = (
                f"Its {test.cost} is {test.sentence(bool(by_episode))}. The evidence that "
                f"it is less than {test.margin:.0%} worse is "
                f"{test.evidence_within_margin:.3g}; at least {test.evidence_needed:g} is needed."
            )
        elif by_episode:
            text = f"Nothing was compared on {test.cost}. That takes episodes of both policies that succeed."
        elif test.blocks:
            text = f"Nothing was compared on {test.cost}: the robot stood, or had no command, in every block."
        else:
            text = (
                f"Nothing was compared on {test.cost}. That takes its sensors, a step in which both "
                "policies drive, and slots longer than `handover.blend`."
            )
        yield Check("comparison", PASS if test.decided else INCONCLUSIVE, text)


def _within(evidence: Evidence, name: str, value: float, budget: float, text: str) -> Check:
    return Check(name, PASS if value <= budget else _outcome_of_trouble(evidence), text)


def _loop_budgets(evidence: Evidence) -> Iterator[Check]:
    loop, budgets = evidence.monitor.loop, evidence.robot.settings.budgets
    for key, name, summary, given in (
        ("latency", "Observation to command", loop.latency, budgets.latency_p99),
        ("queue delay", "Proposal to command", loop.queue_delay, budgets.queue_delay_p99),
    ):
        if summary:
            budget = given or evidence.period / SECOND
            text = f"{name} took {summary.p99 * 1e3:.1f} ms at p99; the budget is {budget * 1e3:g} ms."
            yield _within(evidence, key, summary.p99, budget, text)
    if loop.ticks:
        share, budget = loop.missed / loop.ticks, budgets.missed_deadlines
        text = f"{share:.1%} of {loop.ticks} deadlines were missed; the budget is {budget:.1%}."
        yield _within(evidence, "deadlines", share, budget, text)
    if evidence.stage == "hil" and not (loop.latency or evidence.plant.device):
        yield Check("latency", INCONCLUSIVE, "No latency was measured.")


def _sensor_budgets(evidence: Evidence) -> Iterator[Check]:
    budgets = evidence.robot.settings.budgets
    for topic in evidence.monitor.sensor_topics:
        figures = evidence.monitor.topics[topic]
        # A run too short to show loss is caught by `gate.min_seconds`, and not every sensor is periodic.
        loss = None if figures.loss is None else budgets.loss
        limits = {"loss": loss, "jitter": budgets.jitter_p99, "age": budgets.age_p99}
        yield from topic_checks(topic, figures, limits, _outcome_of_trouble(evidence))
