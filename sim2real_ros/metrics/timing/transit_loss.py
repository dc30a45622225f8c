"""Tells a slow publisher from messages that were lost on the way, by the numbers that DDS gives them."""

from sim2real_ros.robot.time import SECOND

_WORTH_SAYING = 0.02
# A number this far behind the highest is from a publisher that has restarted, not a message sent again.
_RESENT_WITHIN = 200
_FIX = "Best effort loses a large message with any one of its fragments: publish it reliably."


class TransitLoss:
    def __init__(self) -> None:
        self._highest: int | None = None
        self._missing: set[int] = set()
        self._arrival = self._time = self._sent = self._lost = 0
        self._large = False

    def add(self, arrival: int, sequence: int | None, large: bool, overflowed: bool) -> None:
        """`sequence` is None if the RMW gives none, or if there are several publishers."""
        self._large = large
        if sequence in self._missing:
            self._missing.remove(sequence)
            self._lost -= 1
            return
        if sequence is not None and self._highest is not None and sequence > self._highest and not overflowed:
            self._sent += sequence - self._highest
            self._lost += sequence - self._highest - 1
            self._time += arrival - self._arrival
            self._missing.update(range(max(self._highest + 1, sequence - _RESENT_WITHIN), sequence))
            self._missing = {each for each in self._missing if each >= sequence - _RESENT_WITHIN}
        else:
            self._missing.clear()
        self._highest, self._arrival = sequence, arrival

    def explain(self, topic: str, reliable: bool) -> str:
        """Empty if there is nothing to say."""
        fragile = self._large and not reliable
        if self._time > 0 and self._lost > _WORTH_SAYING * self._sent:
            rate, share = self._sent * SECOND / self._time, self._lost / self._sent
            said = f"{topic} was published at {rate:.1f} Hz, and {share:.0%} of it was lost on the way here."
            return f"{said} {_FIX}" if fragile else said
        return (
            f"{topic} may be published faster than it arrives. {_FIX}" if fragile and not self._sent else ""
        )
