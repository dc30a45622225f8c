"""Combines what a contract and the gate's results say that a policy tolerates, and puts it in words."""

from sim2real_ros.policy.settings import OperatingLimits


def tightest(*limits: OperatingLimits) -> OperatingLimits:
    """The conditions that all of them allow. A limit that none of them sets stays unset."""

    def given(name: str) -> list[float]:
        return [value for each in limits if (value := getattr(each, name)) is not None]

    return OperatingLimits(
        delay=min(given("delay"), default=None),
        payload=min(given("payload"), default=None),
        floor_friction=max(given("floor_friction"), default=None),
    )


def in_words(limits: OperatingLimits) -> str:
    """Empty if none is set."""
    forms = (
        ("delay up to {:g} ms", limits.delay and limits.delay * 1e3),
        ("payload up to {:g} kg", limits.payload),
        ("floor friction down to {:g}", limits.floor_friction),
    )
    return ", ".join(form.format(value) for form, value in forms if value is not None)
