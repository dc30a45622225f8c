"""The hours in which no episode starts, as the computers are needed for a shift."""

import datetime
import re

from sim2real_ros.files.errors import InputError

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY, _TIME = "|".join(_DAYS), r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_SPAN = re.compile(rf"(?:({_DAY})(?: ?- ?({_DAY}))? )?{_TIME} ?- ?{_TIME}", re.ASCII)
_MINUTES_A_DAY = 24 * 60
_WEEK = 7 * _MINUTES_A_DAY


class QuietHours:
    def __init__(self, text: str = "") -> None:
        """Spans in local time, such as `Mon-Fri 06:00-22:00, Sat 22:00-06:00`."""
        self._minutes: set[int] = set()
        for part in filter(None, (" ".join(each.split()) for each in re.split("[,;]", text))):
            if not (match := _SPAN.fullmatch(part.lower().replace("–", "-"))):
                fix = "Write spans such as `Mon-Fri 06:00-22:00`."
                raise InputError(f"--quiet-hours has `{part[:60]}`. {fix}")
            first = _DAYS.index(match[1] or "mon")
            days = (_DAYS.index(match[2] or match[1] or "sun") - first) % 7 + 1
            start, end = (60 * int(match[group]) + int(match[group + 1]) for group in (3, 5))
            length = (end - start) % _MINUTES_A_DAY or _MINUTES_A_DAY
            for day in range(first, first + days):
                self._minutes.update((day * _MINUTES_A_DAY + start + m) % _WEEK for m in range(length))
        if len(self._minutes) == _WEEK:
            raise InputError(f"--quiet-hours `{text}` leaves no time to simulate in. Shorten it.")

    def end(self, now: datetime.datetime) -> datetime.datetime | None:
        """When the quiet ends, if it is quiet now."""
        minute, waited = now.weekday() * _MINUTES_A_DAY + now.hour * 60 + now.minute, 0
        while (minute + waited) % _WEEK in self._minutes:
            waited += 1
        return now.replace(second=0, microsecond=0) + datetime.timedelta(minutes=waited) if waited else None
