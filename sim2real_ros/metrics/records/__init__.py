"""What nodes record, and what results hold, as structs. A field that is UNSET is left out of the JSON."""

from typing import Any

import msgspec


def plain(record: object) -> Any:
    """As dicts and lists, for `json`. Figures are often numpy's scalars."""
    return msgspec.to_builtins(record, enc_hook=lambda scalar: scalar.item())
