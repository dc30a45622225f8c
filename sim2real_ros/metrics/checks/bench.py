"""What a HIL run must show of its device and its driver."""

from collections.abc import Iterator

from sim2real_ros.metrics.evidence import Evidence
from sim2real_ros.metrics.records.supervisor import DriverTimeout
from sim2real_ros.metrics.records.timing import DeviceRecord
from sim2real_ros.metrics.verdict import FAIL, INCONCLUSIVE, PASS, Check


def _timeout(probe: DriverTimeout) -> Check:
    declared = f"`command.timeout` is {probe.declared:g}"
    if probe.measured is not None:
        text = f"The driver let go {probe.measured:.2f} s after its last command; {declared}."
        return Check("driver", PASS, text)
    outcome = {"held": FAIL, "harmless": PASS}.get(probe.finding, INCONCLUSIVE)
    return Check("driver", outcome, f"The driver's time-out was not seen: {probe.note}; {declared}.")


def _device(device: DeviceRecord, budget: float) -> Iterator[Check]:
    kind = "emulated" if device.emulated else "real"
    if not device.received or device.loss is None:
        why = "it speaks another version of the frame" if device.other_version else device.error
        yield Check("device", INCONCLUSIVE, f"No frame came from {device.link}: {why or 'check the link'}.")
        return
    lost = f"lost {device.loss:.1%} of its frames"
    text = f"The {kind} device on {device.link} {lost}; the budget is {budget:.1%}."
    yield Check("device", PASS if device.loss <= budget else FAIL, text)
    if device.throttled:
        yield Check("device", INCONCLUSIVE, "The device was throttled, so its timing is not its usual one.")


def bench_checks(evidence: Evidence) -> Iterator[Check]:
    if probe := evidence.supervisor.driver_timeout:
        yield _timeout(probe)
    if evidence.device:
        yield from _device(evidence.device, evidence.robot.settings.budgets.loss)
