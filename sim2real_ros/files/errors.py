"""The one error that users are meant to see."""

import difflib
from collections.abc import Iterable

BAD_INPUT_STATUS = 2


class InputError(Exception):
    """Bad input or set-up. The message names the file, the key and the fix."""

    status = BAD_INPUT_STATUS


def check_format(where: object, version: object) -> None:
    """Every kind of file is at format 1 so far."""
    if version != 1:
        raise InputError(f"{where} has `format: {version}`, which is newer than this release. Upgrade it.")


def suggest(found: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them."""
    names = list(known)
    by_lower_case = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(found.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean `{by_lower_case[nearest[0]]}`?"
    if not names:
        return "None is defined."
    return f"Choose from: {', '.join(names[:40])}{', …' if len(names) > 40 else ''}."
