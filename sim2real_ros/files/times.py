"""Moments as ISO 8601 text."""

import datetime

from sim2real_ros.files.errors import InputError

Moment = datetime.datetime


def utc_now() -> Moment:
    return datetime.datetime.now(datetime.UTC)


def written(moment: Moment) -> str:
    """In UTC and of one length, so that the order of the texts is that of the times."""
    return moment.astimezone(datetime.UTC).isoformat(timespec="milliseconds")


def read_moment(text: str, where: str, local: bool = False) -> Moment:
    """With no offset it is in UTC, or else in `local` time."""
    try:
        moment = datetime.datetime.fromisoformat(text.strip())
        moment = moment if moment.tzinfo or local else moment.replace(tzinfo=datetime.UTC)
        return moment.astimezone(datetime.UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(f"{where} is `{text[:40]}`. Write it as 2031-05-17 or 2031-05-17T14:30Z.") from error
